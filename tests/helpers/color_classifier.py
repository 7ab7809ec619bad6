"""A dataset of tinted images and a NumPy classifier for it, to test `gcart compare` with."""

from contextlib import contextmanager

import numpy as np

import gcart_jax
from gcart_jax.compare.comparison import Comparison
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.registry import MODELS, SUITES
from gcart_jax.config.requests import CompareConfig, ModelSpec
from tests.helpers.photos import convert_to_uint8, make_scene, save_image

COLOR_NAMES = ["red", "green", "blue"]


def classify_by_threshold(images):
    """Score each channel by its mean. The scores are wrong unless some mean is above 0.4."""
    means = images.mean((1, 2))
    return np.where(means.max(1, keepdims=True) > 0.4, means, np.roll(means, 1, axis=1))


def write_color_dataset(root, images_per_class=12):
    """Write one directory for each of `COLOR_NAMES`, with 24x24 images of that tint."""
    for channel, name in enumerate(COLOR_NAMES):
        for seed in range(images_per_class):
            tinted = make_scene(24, 24, seed) * np.roll([1.4, 0.3, 0.3], channel)
            tinted[0, :2] = [[0], [1]]
            save_image(convert_to_uint8(tinted, 2, seed), root / name / f"{seed}.png")
    return root


def _scale_brightness(key, images, factor):
    return images * factor


@contextmanager
def register_color_plugins():
    """Register the model `threshold` and the suite `dusk`. Exiting unregisters every model."""
    gcart_jax.register_model("threshold", classify_by_threshold, classes=COLOR_NAMES)
    gcart_jax.register_suite("dusk", {"dim": (_scale_brightness, (0.5, 0.3, 0.1))})
    try:
        yield
    finally:
        del SUITES["dusk"]
        MODELS.clear()


def build_compare_config(
    source,
    model="threshold",
    methods=("none",),
    suite="clean",
    split="test",
    severities=(),
    no_labels=False,
    **model_flags,
):
    return CompareConfig(
        ModelSpec(str(model), **model_flags),
        EvalConfig(suite, str(source), split),
        tuple(map(str, methods)),
        severities,
        no_labels,
    )


def run_comparison(source, **options):
    """Return the result for the arguments of `build_compare_config`, without writing files."""
    return Comparison.open(build_compare_config(source, **options)).run(lambda *_: None)
