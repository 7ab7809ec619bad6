"""Choosing, checking and applying the bit depth of 16-bit images. 8-bit data never imports it."""

import numpy as np

from gcart_jax.arrays import to_min_bit_depth
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.bit_depth import FULL_BITS, BitDepth
from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError

_MAX_SENSOR_BITS = 14  # Sensors with fewer than 16 bits have at most this many.


def resolve_bit_depth(
    config: DataConfig, training: Split | None, scoring: Split | None
) -> BitDepth | None:
    """Return a new run's depth. `training` is None for floats, whose white level is 1."""
    bits = resolve_bits(config.bits, training.max_value if training else None)
    for split in filter(None, (training, scoring)):
        check_max_value(split.max_value, bits)
    return BitDepth(bits) if bits else None


def resolve_bits(stated_bits: int | None, max_value: int | None) -> int | None:
    """Return `data.bits`, else 16 if only that depth fits `max_value`, or None for 8-bit data."""
    if stated_bits or max_value is None:
        return stated_bits
    if 0 < max_value < 2**_MAX_SENSOR_BITS:
        raise DatasetError(
            f"The 16-bit training images reach only {max_value:,}, so their white level is "
            "ambiguous. Pass --data.bits 16 if they are dark, or the sensor's depth, such as "
            "--data.bits 12."
        )
    return FULL_BITS


def check_max_value(max_value: int | None, bits: int | None) -> None:
    """Raise `DatasetError` if `max_value` does not fit in `bits` bits."""
    if max_value and bits and max_value >= 2**bits:
        raise DatasetError(
            f"data.bits is {bits}, so white is {2**bits - 1:,}, but a 16-bit image reaches "
            f"{max_value:,}. Scale it like the training images, or train with a larger --data.bits."
        )


def stretch_levels(pixels: np.ndarray, depth: BitDepth) -> np.ndarray:
    """Return a copy of uint16 `pixels` in which the white level of `depth` is 65,535."""
    white = 2**depth.bits - 1
    scaled = pixels.copy()
    table = np.rint(np.minimum(np.arange(65536) / white, 1) * 65535).astype(np.uint16)
    for image in filter(has_over_8_bits, scaled.reshape(-1, *pixels.shape[-3:])):
        if not depth.clips or (image > white).mean() > 0.5:
            check_max_value(int(image.max()), depth.bits)
        image[:] = table[image]
    return scaled


def has_over_8_bits(image: np.ndarray) -> bool:
    """Return False for an 8-bit image that was widened to share an array with 16-bit ones."""
    return to_min_bit_depth(image).dtype == np.uint16
