"""Detection of cuts and illumination changes, which sets the EMA weight of a stream's curves."""

import math
from typing import NamedTuple

import numpy as np

from gcart_jax.arrays import get_white_level
from gcart_jax.frontends.thumbnails import get_evenly_spaced_indices
from gcart_jax.image_io.frame_levels import FrameLevels

# The EMA is slow, so that a local change such as a lamp does not affect the rest of the frame.
# It switches to the fast time constant when the illumination of most of the frame changes.
_SLOW_TIME_CONSTANT_SECONDS = 1.6
_FAST_TIME_CONSTANT_SECONDS = 0.15
_FAST_MODE_HOLD_SECONDS = 0.5
_DRIFT_DECAY_SECONDS = 0.3
_MOTION_DECAY_SECONDS = 0.1
# These three thresholds are differences in log luminance.
_DRIFT_THRESHOLD = 0.08
_STATIC_THRESHOLD = 0.02
_FLASH_THRESHOLD = 0.15  # A step above this sets the EMA weight to 1, to avoid clipped highlights.
# At a cut, the motion exceeds a fraction of the frame's contrast, a noise floor, and a multiple
# of the recent motion. The last condition excludes a fast pan.
_CUT_CONTRAST_FRACTION = 0.6
_MIN_CUT_MOTION = 0.04
_CUT_MOTION_RATIO = 2.5
_ONE_LEVEL = 1 / 255
_LOG_OFFSET = 0.01
_GRID_SIZE = 12
_SAMPLES_PER_CELL_SIDE = 6


class LightChange(NamedTuple):
    """How a frame's illumination differs from that of the previous frames."""

    ema_weight: float
    """The weight of this frame's fitted parameters in the moving average."""
    is_cut: bool = False
    is_fast: bool = False
    is_rising: bool = False


class LightTracker:
    """Tracks the log luminance of a grid of cells from frame to frame."""

    def __init__(self) -> None:
        self._cells: np.ndarray | None = None
        self.levels = FrameLevels(0, 0, 0)
        """The levels of the latest frame."""
        self._drift = 0.0
        self._motion = 0.0
        self._fast_seconds_left = 0.0

    def restart_fast_mode(self) -> None:
        """Use the fast time constant for the following frames, as after a change of lighting."""
        self._fast_seconds_left = _FAST_MODE_HOLD_SECONDS

    def update(self, pixels: np.ndarray, elapsed: float) -> LightChange:
        """Record the HWC frame `pixels`, `elapsed` seconds after the last, and classify it."""
        previous_cells = self._cells
        self._cells = _compute_log_luminance_grid(pixels)
        self.levels = FrameLevels.from_thumbnail(np.exp(self._cells) - _LOG_OFFSET)
        if previous_cells is None:
            return LightChange(1, is_cut=True)
        previous, current = _drop_black_cells(previous_cells, self._cells)
        difference = current - previous
        motion = _compute_median_deviation(difference)
        recent_motion = self._motion * math.exp(-elapsed / _MOTION_DECAY_SECONDS)
        self._motion = max(motion, recent_motion)
        contrast = max(_compute_median_deviation(previous), _compute_median_deviation(current))
        is_new_content = motion > max(_CUT_CONTRAST_FRACTION * contrast, _MIN_CUT_MOTION)
        # A large lamp is not a cut, since it leaves some cells unchanged.
        is_new_content &= _compute_quartiles(abs(difference))[0] > _STATIC_THRESHOLD
        if is_new_content and motion > _CUT_MOTION_RATIO * recent_motion:
            self._drift = 0
            self._fast_seconds_left = 0
            return LightChange(1, is_cut=True)
        lower_quartile, _, upper_quartile = _compute_quartiles(difference)
        step = min(max(lower_quartile, 0), upper_quartile)  # The change common to 3/4 of the cells.
        flash_step = abs(step) if self._drift > _FLASH_THRESHOLD else step  # Includes its end.
        self._drift = self._drift * math.exp(-elapsed / _DRIFT_DECAY_SECONDS) + step
        if is_new_content or abs(self._drift) > _DRIFT_THRESHOLD:
            self.restart_fast_mode()
        else:
            self._fast_seconds_left -= elapsed
        if self._fast_seconds_left <= 0:
            return LightChange(-math.expm1(-elapsed / _SLOW_TIME_CONSTANT_SECONDS))
        fast_weight = -math.expm1(-elapsed / _FAST_TIME_CONSTANT_SECONDS)
        ema_weight = min(max(fast_weight, flash_step / _FLASH_THRESHOLD), 1)
        return LightChange(ema_weight, is_fast=True, is_rising=self._drift > _DRIFT_THRESHOLD)


def _compute_log_luminance_grid(pixels: np.ndarray) -> np.ndarray:
    """Return each cell's log mean level, in which an illumination change is additive."""
    sample_count = _GRID_SIZE * _SAMPLES_PER_CELL_SIDE
    rows, columns = (get_evenly_spaced_indices(side, sample_count) for side in pixels.shape[:2])
    samples = pixels[rows].take(columns, axis=1)
    cells = samples.reshape(_GRID_SIZE, _SAMPLES_PER_CELL_SIDE, _GRID_SIZE, -1)
    luminance = cells.mean((1, 3), dtype=np.float32).clip(0) / get_white_level(pixels.dtype)
    return np.log(luminance + _LOG_OFFSET)


def _drop_black_cells(previous: np.ndarray, current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Remove the cells that are black in both frames, such as bars, unless all are."""
    is_lit = np.maximum(previous, current) > math.log(_ONE_LEVEL + _LOG_OFFSET)
    return (previous[is_lit], current[is_lit]) if is_lit.any() else (previous, current)


def _compute_quartiles(values: np.ndarray) -> list[float]:
    """Return the three quartiles. `np.percentile` would cost a tenth of a frame's time."""
    return np.sort(values, axis=None)[np.arange(1, 4) * values.size // 4].tolist()


def _compute_median_deviation(values: np.ndarray) -> float:
    """Return the median absolute deviation from the median."""
    return _compute_quartiles(abs(values - _compute_quartiles(values)[1]))[1]
