"""The white level of 16-bit images from a sensor that fills only the low bits."""

from typing import NamedTuple

import numpy as np

FULL_BITS = 16


class BitDepth(NamedTuple):
    bits: int
    clips: bool = False
    """Whether to clip values that exceed `bits`, as runs of earlier releases do, and not raise."""


def find_max_value(images: np.ndarray) -> int | None:
    """Return the largest value in NHWC images that have over 8 bits. None for another dtype."""
    if images.dtype != np.uint16:
        return None
    from gcart_jax.datasets.sensor_depth import has_over_8_bits

    return max((int(image.max()) for image in images if has_over_8_bits(image)), default=0)


def scale_to_full_range(pixels: np.ndarray, depth: BitDepth | None) -> np.ndarray:
    """Scale 16-bit images, HWC or NHWC, so that the white level of `depth` becomes 65,535."""
    if pixels.dtype != np.uint16 or depth is None or depth.bits == FULL_BITS:
        return pixels
    from gcart_jax.datasets.sensor_depth import stretch_levels

    return stretch_levels(pixels, depth)
