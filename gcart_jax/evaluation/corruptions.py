"""The three corruptions of GC-ART's section 4.1, and the type that every suite holds.

Each maps images in [0, 1] to images in [0, 1]. The camera suite is in `camera_corruptions.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Int

from gcart_jax.arrays import Images

ExampleIndices = Int[Array, " batch"]
"""Each image's index in its split. It alone seeds a corruption, so batching has no effect."""


@dataclass(frozen=True)
class Corruption:
    """A function `apply(images, strength)`, and its strength at each severity, mildest first."""

    apply: Callable[..., Images]
    strengths: tuple[Any, ...]
    takes_indices: bool = False
    """Whether `apply` differs between images, and takes `ExampleIndices` as its first argument."""

    def apply_severity(
        self, images: Images, indices: ExampleIndices, severity: Int[Array, ""]
    ) -> Images:
        """Corrupt `images` with `strengths[severity]`. `severity` may be traced or vmapped."""
        strength = jnp.array(self.strengths, jnp.float32)[severity]
        if self.takes_indices:
            return self.apply(indices, images, strength)
        return self.apply(images, strength)


def adjust_brightness(images: Images, offset: ArrayLike) -> Images:
    """Add `offset` to HSV's value, keeping hue and saturation. Black becomes gray."""
    value = images.max(-1, keepdims=True)
    color = jnp.where(value > 0, images / jnp.where(value > 0, value, 1), 1)
    return (color * (value + offset).clip(0, 1)).clip(0, 1)


def adjust_contrast(images: Images, factor: ArrayLike) -> Images:
    """Multiply each channel's deviation from its mean over the image by `factor`."""
    mean = images.mean((1, 2), keepdims=True)
    return (mean + (images - mean) * factor).clip(0, 1)


def darken_images(images: Images, factor: ArrayLike) -> Images:
    """Multiply every value by `factor`."""
    return (images * factor).clip(0, 1)


PAPER_SUITE = {
    "brightness": Corruption(adjust_brightness, (0.1, 0.2, 0.3, 0.4, 0.5)),
    "contrast": Corruption(adjust_contrast, (0.4, 0.3, 0.2, 0.1, 0.05)),
    "darken": Corruption(darken_images, (0.8, 0.6, 0.4, 0.25, 0.1)),
}
