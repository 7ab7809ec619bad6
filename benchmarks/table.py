"""Formats the measurements as Markdown."""

import math
from statistics import median

from benchmarks.cases import Case, Scale, get_input_shape, get_training_size
from benchmarks.timing import Measurement
from gcart_jax.config.methods import DEFAULT_ENHANCER

_SIDES = {"ours": "ours", "plain": "PyTorch plain", "tuned": "PyTorch tuned", "opencv": "OpenCV"}


def format_markdown(measurements: dict[Case, Measurement], scale: Scale) -> str:
    rates = measurements[Case("rates", "ours")]
    lines = [
        f"{rates['device']}: {rates['flops_per_second'] / 1e9:,.0f} GFLOP/s in a matrix product, "
        f"and {rates['bytes_per_second'] / 1e9:.0f} GB/s read and written in a host copy.",
        "",
        "| Work | Side | Median | Ours is faster by | Compilation | Peak memory | Utilization |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for case, measurement in measurements.items():
        if case.work in ("train", "evaluate", "step", "enhance"):
            jax_measurement = measurements.get(
                Case(case.work, "ours", case.method, case.size, case.dtype)
            )
            lines.append(
                f"| {' | '.join(_format_row(case, measurement, jax_measurement, scale, rates))} |"
            )
    return "\n".join([*lines, "", *_format_notes(measurements, scale)]) + "\n"


def _format_row(
    case: Case,
    measurement: Measurement,
    jax_measurement: Measurement | None,
    scale: Scale,
    rates: Measurement,
) -> list[str]:
    seconds = median(measurement["seconds"])
    if case.work == "enhance":
        pixels = math.prod(get_input_shape(case, scale))
        size = f"{pixels / 1e6:.2g} MP" if case.size == "largest" else case.size
        title = f"{case.method}, {size}, {case.dtype}"
        speed = f"{1000 * seconds:,.1f} ms"
        byte_count = 2 * 3 * pixels * (1 if case.dtype == "uint8" else 4)
        utilization = byte_count / seconds / rates["bytes_per_second"]
    elif case.work == "step":
        title = f"One step of `{case.method}`"
        speed = f"{1000 * seconds:,.1f} ms"
        utilization = 0.0
    else:
        is_training = case.work == "train"
        image_count, batch_size = get_training_size(case, scale)
        rate = (image_count if is_training else 16 * scale.test_images) / seconds
        network = "`fast`" if case.size == "fast" else "ResNet-18"
        title = f"Training {network}, batch {batch_size:,}" if is_training else "16-cell evaluation"
        speed = f"{rate:,.0f} images/s"
        utilization = (
            rate * rates["flops_per_image"] * (3 if is_training else 1) / rates["flops_per_second"]
        )
    is_jax = case.side == "ours"
    on_device = (
        f" + {measurement['device_peak_bytes'] / 1e9:.2f}"
        if measurement["device_peak_bytes"]
        else ""
    )
    return [
        title if is_jax or not jax_measurement else "",
        _SIDES[case.side],
        speed,
        ""
        if is_jax or not jax_measurement
        else f"{seconds / median(jax_measurement['seconds']):.2f}x",
        f"{max(measurement['first_seconds'] - seconds, 0):.1f} s",
        f"{measurement['peak_bytes'] / 1e9:.2f}{on_device} GB",
        "" if case.size == "fast" or case.work == "step" else f"{utilization:.0%}",
    ]


def _format_notes(measurements: dict[Case, Measurement], scale: Scale) -> list[str]:
    train, overhead, launch = (
        measurements.get(Case(work, "ours")) for work in ("train", "share", "launch")
    )
    notes = []
    if train:
        epoch = median(train["seconds"])
        step = epoch * scale.batch_size / scale.training_images
        total = 100 * 50_000 * epoch / scale.training_images
        notes.append(f"- At our rate, 100 epochs of CIFAR-10 take {total:,.0f} s.")
        if overhead:
            notes.append(
                f"- GC-ART is {median(overhead['seconds']) / step:.2%} of a training step."
            )
    if launch:
        warm_seconds = median(launch["seconds"])
        notes += [
            f"- `train.py --help` takes {median(launch['help_seconds']):.2f} s.",
            f"- `train.py` ends its first step after {launch['first_seconds']:.1f} s with empty "
            f"caches, and after {warm_seconds:.1f} s on a later launch.",
        ]
    for size, title in {
        "file": f"one {list(scale.shapes)[-1]} JPEG",
        "folder": "100 sizes",
    }.items():
        measurement = measurements.get(Case("photos", "ours", DEFAULT_ENHANCER, size))
        if measurement:
            notes.append(
                f"- `gcart enhance` on {title} takes {measurement['first_seconds']:.1f} s "
                f"with empty caches and {median(measurement['seconds']):.1f} s later, "
                f"in {measurement['peak_bytes'] / 1e9:.2f} GB."
            )
    return notes
