"""Applies one corruption outside the evaluation step: for the API, comparisons and figures."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from gcart_jax.arrays import Images, apply_to_images, check_range, to_images
from gcart_jax.config.registry import SUITES
from gcart_jax.errors import ConfigError
from gcart_jax.evaluation.corruptions import Corruption, ExampleIndices
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.runtime.compilation import jit_with_options


def apply_named_corruption(
    images: ArrayLike, name: str, severity: int, suite: str | None = None
) -> np.ndarray:
    """Apply the corruption `name` to a user's images.

    Args:
        images: One HWC image or an NHWC batch: uint8, uint16, or floats in [0, 1].
        name: The corruption.
        severity: The severity, where 1 is the mildest.
        suite: The suite that has the corruption. By default, the first suite that has one.

    Returns:
        Float32 images of the same shape.

    Raises:
        GcartError: If an argument is invalid.
    """
    corruptions: dict[str, Corruption] = {}
    for suite_name in [suite] if suite else list(SUITES):
        corruptions = get_suite(suite_name) | corruptions
    if name not in corruptions:
        raise ConfigError(
            f"corruption must be one of {', '.join(sorted(corruptions))}, got {name!r}."
        )
    severity_count = len(corruptions[name].strengths)
    if severity not in range(1, severity_count + 1):
        raise ConfigError(f"severity must be from 1 to {severity_count}, got {severity!r}.")
    corruption = select_severity(corruptions[name], int(severity) - 1)

    def corrupt_array(batch: np.ndarray) -> np.ndarray:
        check_range(batch)
        return np.array(corrupt_pixels(batch, np.arange(len(batch)), corruption))

    return apply_to_images(corrupt_array, images)


def select_severity(corruption: Corruption, index: int) -> Corruption:
    """Return a copy of `corruption` whose only strength is `strengths[index]`."""
    return replace(corruption, strengths=(corruption.strengths[index],))


@jit_with_options(shape_argument_index=0, static_argnums=2)
def corrupt_pixels(pixels: Array, indices: ExampleIndices, corruption: Corruption | None) -> Images:
    """Convert `pixels` to images, and apply the first severity of `corruption` if there is one."""
    images = to_images(pixels)
    return corruption.apply_severity(images, indices, jnp.array(0)) if corruption else images
