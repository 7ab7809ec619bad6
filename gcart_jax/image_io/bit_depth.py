"""Conversion between 8-bit and 16-bit samples."""

import numpy as np
from numpy.typing import DTypeLike


def convert_bit_depth(samples: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Rescale uint8 or uint16 `samples` to `dtype`, so that 255 corresponds to 65535."""
    if samples.dtype == dtype:
        return samples
    if samples.dtype == np.uint8:
        return samples * np.uint16(257)
    return ((samples + np.uint32(128)) // 257).astype(np.uint8)
