"""Detection of fades to and from black in a clip, from the levels of all its frames."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gcart_jax.enhancement.fade_state import (
    BLACK_LEVEL,
    FADE_BLACK_LEVEL,
    MAX_BLANK_RATIO,
    MAX_RAISED_BLACK_LEVEL,
    FadeState,
    get_fade_strength,
    is_blank,
)
from gcart_jax.image_io.frame_levels import FrameLevels

_MIN_RATE_PER_SECOND = 0.04  # The relative change of level at the bright end of a 25 s fade.
_MAX_STALL_SECONDS = 0.3
_MIN_FADE_FRAMES = 3
_MIN_BRIGHT_LEVEL = 2 * FADE_BLACK_LEVEL
_CUT_SLOPE_RATIO = 6  # A step of this many times a fade's mean slope is a cut.
# A dark end that holds a picture is black only if it is this dark and this brief.
_MAX_DIP_RATIO = 1 / 12
_MAX_DIP_SECONDS = 1.0


class _DarkEnd(NamedTuple):
    """A run of frames at which a fade may start or end."""

    indices: list[int]
    black_level: float
    """The mean level at which the correction's strength is 0."""
    min_bright_level: float
    """The mean level that a fade's bright end must exceed."""


class _Fade(NamedTuple):
    bright_index: int
    black_level: float


def generate_fade_states(
    times: Sequence[float], levels: Sequence[FrameLevels], read_frame: Callable[[int], np.ndarray]
) -> Iterator[FadeState]:
    """Freeze the curves of each fade at those of its bright end.

    Args:
        times: Each frame's time in seconds.
        levels: Each frame's levels.
        read_frame: Returns the frame at an index. The indices of successive calls increase.

    Yields:
        The state of each frame.
    """
    fades = _find_fades(times, levels)
    reference_index = -1
    for index, (level, *_) in enumerate(levels):
        if index not in fades:
            yield FadeState(min(max(level / BLACK_LEVEL - 1, 0), 1))  # 1 unless the frame is black.
            continue
        bright, black_level = fades[index]
        strength = get_fade_strength(level, levels[bright].mean, black_level)
        reference_frame = None
        if bright > max(index, reference_index):
            reference_index = bright
            reference_frame = read_frame(bright)
        yield FadeState(strength, is_frozen=True, reference_frame=reference_frame)


def _find_fades(times: Sequence[float], levels: Sequence[FrameLevels]) -> dict[int, _Fade]:
    """Return the fade of each frame that is within one, by frame index."""
    means = [frame_levels.mean for frame_levels in levels]
    fades: dict[int, _Fade] = {}
    for dark_ends in _find_black_runs(means), _find_blank_runs(levels), _find_dips(times, means):
        classified_indices = set(fades)  # The stricter definitions of black take precedence.
        for indices, black_level, min_bright_level in dark_ends:
            first, last = indices[0], indices[-1]
            darkest = min(indices, key=means.__getitem__)
            for edge, direction in (first, -1), (last, 1):
                if edge in classified_indices:
                    continue
                bright = _find_bright_end(times, means, edge, direction)
                if abs(bright - edge) >= _MIN_FADE_FRAMES and means[bright] > min_bright_level:
                    fade = _Fade(bright, black_level)
                    start = edge if direction < 0 else darkest
                    fades |= dict.fromkeys(range(start, bright, direction), fade)
                    fades |= {index: fade for index in indices if index not in fades}
    return fades


def _find_runs(flags: Sequence[bool]) -> list[list[int]]:
    """Return the indices of each run of true `flags`."""
    return [list(run) for flag, run in groupby(range(len(flags)), flags.__getitem__) if flag]


def _find_black_runs(means: Sequence[float]) -> Iterator[_DarkEnd]:
    """Yield each run of frames that are black by their mean level alone."""
    is_black = [level <= FADE_BLACK_LEVEL for level in means]
    if len(means) > 1:  # A fade may reach black one frame outside the clip.
        for end, neighbor in (0, 1), (-1, -2):
            is_black[end] |= 2 * means[end] - means[neighbor] <= FADE_BLACK_LEVEL
    for indices in _find_runs(is_black):
        yield _DarkEnd(indices, BLACK_LEVEL, _MIN_BRIGHT_LEVEL)


def _find_blank_runs(levels: Sequence[FrameLevels]) -> Iterator[_DarkEnd]:
    """Yield each run of dark frames without a picture, such as a raised black or a title."""
    for indices in _find_runs(list(map(is_blank, levels))):
        level = float(np.median([levels[index].mean for index in indices]))
        yield _DarkEnd(indices, level, max(level / MAX_BLANK_RATIO, _MIN_BRIGHT_LEVEL))


def _find_dips(times: Sequence[float], means: Sequence[float]) -> Iterator[_DarkEnd]:
    """Yield the darkest frame of each dark run that stays near its minimum only briefly."""
    for indices in _find_runs([level <= MAX_RAISED_BLACK_LEVEL for level in means]):
        darkest = min(indices, key=means.__getitem__)
        level = means[darkest]
        dip_times = [times[index] for index in indices if means[index] <= 2 * level]
        if level > FADE_BLACK_LEVEL and dip_times[-1] - dip_times[0] <= _MAX_DIP_SECONDS:
            yield _DarkEnd([darkest], level, level / _MAX_DIP_RATIO)


def _find_bright_end(
    times: Sequence[float], levels: Sequence[float], start: int, direction: int
) -> int:
    """Return the index at which the level stops rising, from the dark frame `start` outward."""
    bright = start
    for index in range(start + direction, len(levels) if direction > 0 else -1, direction):
        previous_level = levels[index - direction]
        mean_slope = previous_level / abs(index - start)
        is_cut = levels[index] - previous_level > _CUT_SLOPE_RATIO * mean_slope + FADE_BLACK_LEVEL
        if levels[index] <= FADE_BLACK_LEVEL or (is_cut and index != start + direction):
            break
        seconds = abs(times[index] - times[bright])
        if levels[index] > levels[bright] * (1 + _MIN_RATE_PER_SECOND * seconds):
            bright = index
        elif seconds > _MAX_STALL_SECONDS:
            break
    return bright
