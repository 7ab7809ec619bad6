"""PyTorch's measurements.

Plain is eager with a DataLoader, in float32 on a CPU and bfloat16 on a GPU. Tuned keeps the data
on the device and is channels last, compiled, and in the faster of bfloat16 and float32.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.cases import (
    SLOW_REPEATS,
    Case,
    Scale,
    get_input_shape,
    get_training_size,
    make_images,
    make_labeled_images,
)
from benchmarks.timing import Measurement, time_repeats
from benchmarks.torch_data import (
    DEVICE,
    Batches,
    build_evaluation_loader,
    build_training_loader,
    iterate_epoch_on_device,
    pad_and_copy_to_device,
)
from benchmarks.torch_fast import FastClassifier, build_optimizer_step
from benchmarks.torch_model import (
    CORRUPTION_STRENGTHS,
    GCART,
    Classifier,
    corrupt_images,
    equalize_histogram,
)
from gcart_jax.config.loading import load_config

_ON_GPU = DEVICE.type == "cuda"
torch.backends.cudnn.benchmark = True


def measure_train(case: Case, scale: Scale, directory: Path) -> Measurement:
    image_count, batch_size = get_training_size(case, scale)
    is_tuned = case.side == "tuned"
    pixels, labels = make_labeled_images(image_count)
    model: Any
    if case.size == "fast":
        recipe: Any = load_config(["fast"])
        model = FastClassifier(
            recipe.backbone.widths, recipe.train.label_smoothing, _uses_bfloat16(is_tuned)
        )
        step = build_optimizer_step(
            model.to(DEVICE, memory_format=torch.channels_last), recipe.train
        )
    else:
        model = _build_classifier(scale, is_tuned)
        step = torch.optim.Adam(model.parameters(), fused=is_tuned).step
    compute_loss = torch.compile(model.loss, dynamic=False) if is_tuned else model.loss
    loader = build_training_loader(pixels, labels, batch_size)
    device_data = pad_and_copy_to_device(pixels, labels)

    def run_epoch() -> float:
        total = torch.zeros((), device=DEVICE)
        for batch in iterate_epoch_on_device(*device_data, batch_size) if is_tuned else loader:
            model.zero_grad()
            loss = compute_loss(*(tensor.to(DEVICE, non_blocking=True) for tensor in batch))
            loss.backward()
            step()
            total += loss.detach()
        return total.item()

    return time_repeats(run_epoch, min(scale.epochs - 1, 3))


@torch.no_grad()
def measure_evaluate(case: Case, scale: Scale, directory: Path) -> Measurement:
    pixels, labels = make_labeled_images(scale.test_images)
    is_tuned = case.side == "tuned"
    model = _build_classifier(scale, is_tuned).eval()
    predict = torch.compile(model, dynamic=False) if is_tuned else model
    # On a CPU, the paper's batch of 1,024 would halve PyTorch's speed.
    batch_size = 1000 if _ON_GPU else 64
    images = torch.from_numpy(pixels).to(DEVICE).permute(0, 3, 1, 2) / 255
    device_data = list(
        zip(
            images.split(batch_size),
            torch.from_numpy(labels).to(DEVICE).split(batch_size),
            strict=True,
        )
    )

    loader = build_evaluation_loader(pixels, labels, batch_size)

    def iterate_batches() -> Batches:
        on_device = (
            (corrupt_images(images, *cell), labels)
            for cell in CORRUPTION_STRENGTHS
            for images, labels in device_data
        )
        return on_device if is_tuned else loader

    def count_correct(images: Tensor, labels: Tensor) -> Tensor:
        logits, _ = predict(images.to(DEVICE, non_blocking=True))
        return (logits.argmax(1) == labels.to(DEVICE, non_blocking=True)).sum()

    return time_repeats(lambda: int(sum(count_correct(*batch) for batch in iterate_batches())), 3)


@torch.no_grad()
def measure_enhance(case: Case, scale: Scale, directory: Path) -> Measurement:
    images = make_images(get_input_shape(case, scale), case.dtype)
    if case.method == "cone":
        from benchmarks.torch_cone import load_built_in_cone  # It loads JAX, to read the weights.

        return time_repeats(
            partial(build_numpy_enhancer(load_built_in_cone(), case.side), images), SLOW_REPEATS
        )
    enhance_array = build_numpy_enhancer(
        GCART().to(DEVICE) if case.method == "gcart" else None, case.side
    )
    return time_repeats(lambda: enhance_array(images), scale.repeats)


def measure_step(case: Case, scale: Scale, directory: Path) -> Measurement:
    from benchmarks.enhancer_steps import prepare_step  # It loads JAX, for the initial weights.
    from benchmarks.torch_cone import build_training_step

    _, state, batch = prepare_step(case.method, scale.training_photo)
    params = state.variables["params"]
    is_compiled = case.side == "tuned"
    return time_repeats(build_training_step(params, batch.pixels, is_compiled), scale.repeats)


def build_numpy_enhancer(
    frontend: torch.nn.Module | None, side: str
) -> Callable[[np.ndarray], np.ndarray]:
    """Wrap `frontend`, or HE if it is None, as a function on NHWC NumPy arrays."""

    def to_nchw(pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2)
        return (images / 255).contiguous() if pixels.dtype == torch.uint8 else images

    def correct_images(images: Tensor, dtype: torch.dtype) -> Tensor:
        output = frontend(images)[0] if frontend else equalize_histogram(images)
        if dtype == torch.uint8:
            output = (255 * output.clamp(0, 1)).round()
        return output.to(dtype).permute(0, 2, 3, 1)

    # Compiled as one, the histogram would convert every byte once for each bin, at half the speed.
    convert_input = torch.compile(to_nchw, dynamic=False) if side == "tuned" else to_nchw
    enhance_planes = (
        torch.compile(correct_images, dynamic=False) if side == "tuned" else correct_images
    )

    def enhance_array(images: np.ndarray) -> np.ndarray:
        pixels = torch.from_numpy(images).to(DEVICE)
        return enhance_planes(convert_input(pixels), pixels.dtype).cpu().numpy()

    return enhance_array


def get_device_peak_bytes() -> int | None:
    return torch.cuda.max_memory_allocated() if _ON_GPU else None


def _uses_bfloat16(is_tuned: bool) -> bool:
    """Return whether to use bfloat16, which is much slower on a CPU without its instructions."""

    def time_convolution(dtype: torch.dtype) -> float:
        layer = torch.nn.Conv2d(128, 128, 3, dtype=dtype).to(memory_format=torch.channels_last)
        features = torch.ones(32, 128, 16, 16, dtype=dtype).to(memory_format=torch.channels_last)
        return min(time_repeats(lambda: layer(features), 5)["seconds"])

    return _ON_GPU or (
        is_tuned and time_convolution(torch.bfloat16) < time_convolution(torch.float32)
    )


def _build_classifier(scale: Scale, is_tuned: bool) -> Classifier:
    model = Classifier(scale.widths, _uses_bfloat16(is_tuned)).to(DEVICE)
    return model.to(memory_format=torch.channels_last) if is_tuned else model
