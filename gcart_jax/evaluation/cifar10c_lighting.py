"""CIFAR-10-C's brightness and contrast (Hendrycks and Dietterich, 2019), without its files.

Its generator corrupts 8-bit images in float64, and truncates the result to 8 bits.
"""

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gcart_jax.arrays import Images
from gcart_jax.evaluation.corruptions import Corruption, adjust_brightness, adjust_contrast
from gcart_jax.ops.srgb import quantize_to_8_bits

_BRIGHTNESS_OFFSETS = (0.05, 0.1, 0.15, 0.2, 0.3)
_FLOAT32_TOLERANCE = 1e-4  # In levels. Without it, rounding error would truncate 51 to 50.
# The offset 0.2 is exactly 51 levels, so float64's rounding error decides how HSV's value is
# truncated. This table, by severity and level, reproduces that.
_BRIGHTENED_LEVELS = np.floor(
    255 * np.add.outer(_BRIGHTNESS_OFFSETS, np.arange(256) / 255).clip(0, 1)
).astype(np.float32)


def brighten_and_truncate(images: Images, offset: ArrayLike) -> Images:
    """Add `offset`, one of CIFAR-10-C's, to HSV's value, and truncate to 8 bits."""
    images = quantize_to_8_bits(images)
    value = images.max(-1, keepdims=True)
    severity = jnp.abs(jnp.array(_BRIGHTNESS_OFFSETS) - offset).argmin()
    levels = jnp.asarray(_BRIGHTENED_LEVELS)[severity, jnp.round(255 * value).astype(int)]
    return jnp.where(images == value, levels / 255, _truncate(adjust_brightness(images, offset)))


def reduce_contrast_and_truncate(images: Images, factor: ArrayLike) -> Images:
    """Multiply each channel's deviation from its mean by `factor`, and truncate to 8 bits."""
    return _truncate(adjust_contrast(quantize_to_8_bits(images), factor))


def _truncate(images: Images) -> Images:
    return jnp.floor(255 * images + _FLOAT32_TOLERANCE) / 255


CIFAR10C_LIGHTING_SUITE = {
    "brightness": Corruption(brighten_and_truncate, _BRIGHTNESS_OFFSETS),
    "contrast": Corruption(reduce_contrast_and_truncate, (0.75, 0.5, 0.4, 0.3, 0.15)),
}
