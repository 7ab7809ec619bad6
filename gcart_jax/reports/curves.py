"""The shape of the tone curves under each corruption, an open question in the paper's section 7."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gcart_jax.arrays import Images, Variables, to_planes
from gcart_jax.evaluation.corrupt_images import corrupt_pixels, select_severity
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.frontends.base import GlobalCurve
from gcart_jax.inference.classifier import Model
from gcart_jax.reports import plots
from gcart_jax.reports.collecting import Method
from gcart_jax.reports.document import Block, Figure, Heading, Records, Table

_SEVERITY = 3
_CONDITIONS = ("clean", *(f"{name} {_SEVERITY}" for name in get_suite("paper")))
_TOLERANCE = 0.5 / 255
_METRIC_TITLES = {
    "shadow_slope": "Shadow slope",
    "midtone_slope": "Midtone slope",
    "highlight_slope": "Highlight slope",
    "gain": "Contrast gain",
    "falling_percent": "Non-monotonic (%)",
    "outside_percent": "Out of range (%)",
}


def build_curve_blocks(
    recipe_number: int, models: Mapping[Method, list[Model]], pixels: np.ndarray
) -> Iterator[Block]:
    """Yield the statistics of each method's global curves, averaged over `pixels` and seeds."""
    conditions = dict(zip(_CONDITIONS, _apply_conditions(pixels), strict=True))
    rows: list[dict[str, Any]] = []
    for method, seed_models in models.items():
        if isinstance(seed_models[0].classifier.frontend, GlobalCurve) and not method.is_baseline:
            for condition, images in conditions.items():
                seed_rows = [_measure_model_curves(model, images) for model in seed_models]
                means = {
                    name: float(np.mean([row[name] for row in seed_rows]))
                    for name in _METRIC_TITLES
                }
                rows.append(
                    {"recipe": recipe_number, "method": method.label, "input": condition, **means}
                )
    if rows:
        yield Heading("Tone curve statistics", 3)
        yield (
            f"Means over {len(pixels):,} scored images, their channels and all seeds, with each "
            f"corruption at severity {_SEVERITY}. The slopes are over the lowest, middle and top "
            "third of the range, and the identity's are 1. Contrast gain is a channel's standard "
            "deviation after the curve, divided by that before it. A curve is non-monotonic if it "
            "decreases, and out of range if it leaves [0, 1], by more than half an 8-bit level."
        )
        cells = [
            [row["method"], row["input"], *(f"{row[key]:.2f}" for key in _METRIC_TITLES)]
            for row in rows
        ]
        yield Table(
            ["Method", "Input", *_METRIC_TITLES.values()], cells, f"recipe{recipe_number}-curves"
        )
        yield Records("curves", rows)


def build_example_blocks(
    recipe_number: int, models: Mapping[Method, list[Model]], example: np.ndarray
) -> Iterator[Block]:
    """Yield a figure of `example` before and after the front-end of each method's first seed."""
    before = np.concatenate(_apply_conditions(example[None]))
    first_models = [
        (method, seed_models[0]) for method, seed_models in models.items() if not method.is_baseline
    ]
    if first_models:
        yield Heading("Before and after", 3)
    for number, (method, model) in enumerate(first_models, start=1):
        frontend = model.classifier.frontend
        curves = None
        if isinstance(frontend, GlobalCurve):
            curves = np.asarray(sample_curves(frontend, model.frontend_variables, before)[0])
        plot = plots.draw_before_and_after(_CONDITIONS, before, model.enhance(before), curves)
        yield Heading(f"{method.label}, seed {model.run.config.seed}", 4)
        description = f"An image and its histogram before and after {method.label}"
        yield Figure(
            f"recipe{recipe_number}-example{number}-{model.run.config.name}", description, plot
        )


@partial(jax.jit, static_argnums=0)
def sample_curves(
    frontend: GlobalCurve, variables: Variables, images: Images
) -> tuple[jax.Array, jax.Array]:
    """Return each channel's curve at the 256 8-bit levels, and the channel's mapped values."""
    bound = frontend.bind(variables)
    values = to_planes(images)
    curve_parameters = bound.fit(values, None)
    levels = jnp.broadcast_to(jnp.arange(256) / 255, (len(images), 3, 256))
    return bound.tone(curve_parameters, levels), bound.tone(curve_parameters, values)


def measure_curves(curves: np.ndarray) -> dict[str, float]:
    """Return the mean slopes and the percentages of invalid curves, for curves at 256 levels."""
    slopes = 3 * np.diff(curves[..., ::85]).reshape(-1, 3).mean(0)
    max_decrease = (np.maximum.accumulate(curves, -1) - curves).max(-1)
    return {
        **dict(zip(("shadow_slope", "midtone_slope", "highlight_slope"), slopes, strict=True)),
        "falling_percent": 100 * np.mean(max_decrease > _TOLERANCE),
        "outside_percent": 100 * np.mean(abs(curves - 0.5).max(-1) > 0.5 + _TOLERANCE),
    }


def _measure_model_curves(model: Model, images: Images) -> dict[str, float]:
    curves, mapped_values = sample_curves(
        model.classifier.frontend, model.frontend_variables, images
    )
    input_std = np.std(np.asarray(images), (1, 2))
    output_std = np.std(np.asarray(mapped_values), -1)
    has_contrast = input_std > 1e-6
    ratios = output_std[has_contrast] / input_std[has_contrast]
    gain = np.mean(ratios) if ratios.size else np.nan
    return measure_curves(np.asarray(curves)) | {"gain": float(gain)}


def _apply_conditions(pixels: np.ndarray) -> list[Images]:
    """Return the images under each of `_CONDITIONS`."""
    corruptions = [
        select_severity(corruption, _SEVERITY - 1) for corruption in get_suite("paper").values()
    ]
    indices = np.arange(len(pixels))
    return [corrupt_pixels(pixels, indices, corruption) for corruption in (None, *corruptions)]
