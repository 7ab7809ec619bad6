"""Masks that exclude the black bars around a picture, in NumPy and in exportable JAX code."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gcart_jax.arrays import get_white_level
from gcart_jax.errors import ConfigError

_BLACK_LEVEL = 3 / 255  # The largest mean level of a bar after lossy compression.
_MIN_PICTURE_FRACTION = 0.25  # A smaller lit rectangle is a window or a screen at night.
SAMPLES_PER_LINE = 128


def compute_picture_masks(images: np.ndarray, mask: np.ndarray | None) -> np.ndarray | None:
    """Return NHW masks of the pixels inside `mask` and outside black bars, or None for all."""
    return intersect_masks(_find_bar_masks(images), mask, images.shape[:3])


def intersect_masks(
    masks: np.ndarray | None, mask: ArrayLike | None, shape: tuple[int, ...]
) -> np.ndarray | None:
    """Intersect `masks` with a user's `mask`, broadcast to the NHW `shape`. None selects all."""
    if mask is None:
        return masks
    try:
        user_masks = np.broadcast_to(np.asarray(mask, bool), shape)
    except ValueError as error:
        raise ConfigError(f"The mask must be of shape {shape[1:]}: {error}") from error
    return user_masks if masks is None else user_masks & masks


def find_picture_boxes(xp: ModuleType, row_samples: Any, column_samples: Any) -> Any:
    """Locate the picture inside each image's black bars.

    Args:
        xp: `numpy`, or `jax.numpy` for export.
        row_samples: (batch, height, `SAMPLES_PER_LINE`, 3) pixels, evenly spaced along each row
            from its first pixel to its last.
        column_samples: (batch, `SAMPLES_PER_LINE`, width, 3) pixels, likewise along each column.

    Returns:
        int32 (batch, 4): each picture's top, left, bottom and right, as slice bounds.
    """
    black = _BLACK_LEVEL * get_white_level(row_samples.dtype)
    rows = row_samples.astype(xp.float32)
    columns = column_samples.astype(xp.float32)
    weights = xp.full(3, 1 / 3, xp.float32)
    top, bottom, height = _measure_bars(xp, rows @ weights, black)
    left, right, width = _measure_bars(xp, (columns @ weights).swapaxes(1, 2), black)
    fraction = (1 - (top + bottom) / height) * (1 - (left + right) / width)
    # The top-left and bottom-right pixels, selected without indexing a symbolic axis.
    row_numbers = xp.cumsum(xp.ones(rows.shape[1], xp.float32))[None, :, None]
    top_left = rows[:, :, 0] * (row_numbers == 1).astype(xp.float32)
    bottom_right = rows[:, :, SAMPLES_PER_LINE - 1] * (row_numbers == height).astype(xp.float32)
    has_black_corners = xp.maximum(top_left, bottom_right).max((1, 2)) <= black
    has_bars = ((fraction >= _MIN_PICTURE_FRACTION) & has_black_corners).astype(xp.float32)
    edges = [top * has_bars, left * has_bars, height - bottom * has_bars, width - right * has_bars]
    return xp.stack(edges, axis=1).astype(xp.int32)


def _find_bar_masks(images: np.ndarray) -> np.ndarray | None:
    """Return a mask of each NHWC image's picture, or None if no image has black bars."""
    size = images.shape[1:3]
    black = _BLACK_LEVEL * get_white_level(images.dtype)
    rows, columns = (
        np.arange(SAMPLES_PER_LINE) * (side - 1) // (SAMPLES_PER_LINE - 1) for side in size
    )
    masks = None
    # Testing the corners first saves the sampling for nearly every photo.
    for index in np.flatnonzero((images[:, [0, -1], [0, -1]] <= black).all((1, 2))):
        image = images[index][None]
        top, left, bottom, right = find_picture_boxes(np, image[:, :, columns], image[:, rows])[0]
        if (bottom - top, right - left) != size:
            masks = np.ones(images.shape[:3], bool) if masks is None else masks
            masks[index] = False
            masks[index, top:bottom, left:right] = True
    return masks


def _measure_bars(xp: ModuleType, gray: Any, black: float) -> tuple[Any, Any, Any]:
    """Return the row counts of the upper bar, the lower bar and all of (batch, row, sample) `gray`.

    Bars come in pairs and end in a straight edge, whereas a night sky fades or has a skyline.
    """
    is_lit = (gray.mean(2) > black).astype(xp.float32)
    is_bright = (gray > 2 * black).astype(xp.float32).mean(2) >= 0.5
    cumulative_lit_count = xp.cumsum(is_lit, axis=1)
    is_above = (cumulative_lit_count == 0).astype(xp.float32)
    is_below = (cumulative_lit_count - is_lit == is_lit.sum(1, keepdims=True)).astype(xp.float32)
    is_inside = (1 - is_above) * (1 - is_below)
    position = xp.cumsum(is_inside, axis=1)
    length = is_inside.sum(1, keepdims=True)
    # The edge is tested at the second row from each end, since scaling blurs the first.
    is_edge = (position == xp.minimum(length, 2)) | (position == xp.maximum(length - 1, 1))
    is_straight = (is_inside * (is_edge & is_bright).astype(xp.float32)).sum(1) > 0
    upper = is_above.sum(1)
    lower = is_below.sum(1)
    has_bars = is_straight & (upper > 0) & (lower > 0)
    row_count = xp.ones(gray.shape[1], xp.float32).sum()
    return xp.where(has_bars, upper, 0), xp.where(has_bars, lower, 0), row_count
