"""The definition of black, and a fade's effect on a frame, for both clips and streams."""

from typing import NamedTuple

import numpy as np

from gcart_jax.image_io.frame_levels import FrameLevels

BLACK_LEVEL = 0.5 / 255
"""A frame with at most this mean level is never corrected."""
FADE_BLACK_LEVEL = 2 / 255
"""A fade has reached black at this mean level, which allows for noise and compression."""
MAX_RAISED_BLACK_LEVEL = 20 / 255
"""The limit of a raised black. It is above 16, the black of a mislabeled limited-range clip."""
MAX_BLANK_RATIO = 1 / 3
"""A blank frame ends a fade if its mean level is at most this fraction of the bright end's."""
_MAX_BLANK_CONTRAST = 0.6 / 255
_RAMP_FRACTION = 0.2


class FadeState(NamedTuple):
    """How a fade affects one frame."""

    strength: float
    """A factor on the correction. It is 0 at black, which not every curve preserves."""
    is_frozen: bool = False
    """Whether the previous frame's curves are reused, so that the output follows the input."""
    reference_frame: np.ndarray | None = None
    """At the start of a fade-in: the frame at its end, to fit the frozen curves to."""


def is_blank(levels: FrameLevels) -> bool:
    """Return whether a frame is uniformly dark, apart from black bars and a small title."""
    contrast = levels.upper_quantile - levels.median
    return levels.median <= MAX_RAISED_BLACK_LEVEL and contrast <= _MAX_BLANK_CONTRAST


def get_fade_strength(level: float, bright_level: float, black_level: float) -> float:
    """Return the correction's strength, which falls to 0 over the darkest part of a fade."""
    ramp_length = _RAMP_FRACTION * max(bright_level - black_level, BLACK_LEVEL)
    return min(max(level - black_level, 0) / ramp_length, 1)
