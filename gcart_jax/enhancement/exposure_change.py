"""The change between an input and its result: whether it is visible, and its size in stops."""

import math

import numpy as np

from gcart_jax.arrays import GAMMA, get_white_level

_MIN_SAMPLES_PER_SIDE = 128
_MIN_LEVEL = 0.1 / 255  # Keeps the ratio finite for a black image.
_MAX_UNCHANGED_LEVELS = 2  # Of 255. A lossy encoder would change samples by more than this.
_ROWS_PER_BLOCK = 64


def sample_lattice(pixels: np.ndarray) -> np.ndarray:
    """Return a view of evenly spaced rows and columns of the HWC `pixels`."""
    row_stride, column_stride = (max(side // _MIN_SAMPLES_PER_SIDE, 1) for side in pixels.shape[:2])
    return pixels[::row_stride, ::column_stride]


def has_visible_change(before: np.ndarray, after: np.ndarray) -> bool:
    """Return whether any sample of two HWC images differs by more than 2 levels of 255."""
    tolerance = _MAX_UNCHANGED_LEVELS * get_white_level(before.dtype) / 255
    # The lattice decides most changed images, and the blocks bound the memory for the others.
    blocks = [(sample_lattice(before), sample_lattice(after))]
    blocks += [
        (before[row : row + _ROWS_PER_BLOCK], after[row : row + _ROWS_PER_BLOCK])
        for row in range(0, len(before), _ROWS_PER_BLOCK)
    ]
    return any((np.maximum(*pair) - np.minimum(*pair)).max() > tolerance for pair in blocks)


def compute_mean_level(samples: np.ndarray) -> float:
    """Return the mean of `samples` in [0, 1], or 0 if there are none."""
    if not samples.size:
        return 0.0
    return float(samples.mean(dtype=np.float64)) / get_white_level(samples.dtype)


def compute_stops(input_level: float, output_level: float) -> float:
    """Return the exposure change, to two decimals, that turns one mean level into the other."""
    ratio = max(output_level, _MIN_LEVEL) / max(input_level, _MIN_LEVEL)
    return round(GAMMA * math.log2(ratio), 2) + 0.0  # The sum turns -0.0 into 0.0.
