"""The statistics of a frame's levels from which fades are detected."""

from typing import NamedTuple, Self

import numpy as np

_UPPER_QUANTILE = 0.85  # A title that covers less than 15% of the frame does not affect it.


class FrameLevels(NamedTuple):
    """Levels from 0 for black to 1 for white."""

    mean: float
    median: float
    upper_quantile: float
    """The 85th percentile."""

    @classmethod
    def from_thumbnail(cls, thumbnail: np.ndarray) -> Self:
        """Measure a gray `thumbnail` in [0, 1], whose downscaling has averaged out the noise."""
        values = np.sort(thumbnail, axis=None)
        upper_quantile = values[int(_UPPER_QUANTILE * values.size)]
        return cls(float(values.mean()), float(values[values.size // 2]), float(upper_quantile))
