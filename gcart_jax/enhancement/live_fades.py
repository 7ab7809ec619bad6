"""Detection of fades to and from black in a stream, whose later frames are unknown."""

import math
from collections import deque

from gcart_jax.enhancement.fade_state import (
    BLACK_LEVEL,
    FADE_BLACK_LEVEL,
    MAX_BLANK_RATIO,
    FadeState,
    get_fade_strength,
    is_blank,
)
from gcart_jax.enhancement.temporal_filter import LightChange
from gcart_jax.image_io.frame_levels import FrameLevels

_NOISY_LEVEL = 10 / 255  # Below this mean level, a step of a fade can resemble a cut.
_TREND_WINDOW_SECONDS = 0.25
# Relative changes of level per second. The first is that of a fade with 6 s left.
_START_RATE = 1 / 6
_STOP_RATE = 1 / 12
_MAX_FADE_SECONDS = 12.0  # A longer change of level is a change of lighting.
_RECOVERY_SECONDS = 0.5


class LiveFades:
    """Treats every sustained fall of the mean level as a fade, until the level settles."""

    def __init__(self) -> None:
        self._time = 0.0
        self._history: deque[tuple[float, float]] = deque()
        self._strength = 1.0
        self._is_black = False
        self._fall_start_time = math.inf
        self._fall_start_level = 0.0

    def update(self, levels: FrameLevels, elapsed: float, change: LightChange) -> FadeState:
        """Classify the next frame, which is `elapsed` seconds after the last."""
        level = levels.mean
        self._time += elapsed
        was_falling = self._fall_start_time < math.inf
        # An EMA weight of 1 means a cut or the end of a flash, neither of which is a fade.
        is_abrupt = (
            change.is_cut and level > _NOISY_LEVEL if was_falling else change.ema_weight >= 1
        )
        if is_abrupt and self._history and level < self._history[-1][1]:
            self._history.clear()
        earlier_level, rate = self._record_level(level)
        is_fading = was_falling or self._is_black
        self._is_black = level <= (FADE_BLACK_LEVEL if is_fading else BLACK_LEVEL) or (
            is_fading and is_blank(levels) and level <= MAX_BLANK_RATIO * self._fall_start_level
        )
        if rate > -(_STOP_RATE if was_falling else _START_RATE) or self._is_black:
            self._fall_start_time = math.inf
        elif not was_falling:
            self._fall_start_time = self._time
            self._fall_start_level = earlier_level
        is_frozen = 0 <= self._time - self._fall_start_time < _MAX_FADE_SECONDS
        if self._is_black:
            self._strength = 0
        elif is_frozen:
            strength = get_fade_strength(level, self._fall_start_level, FADE_BLACK_LEVEL)
            self._strength = min(self._strength, strength)
        else:
            # The level at which a fade-in ends is unknown, so most of the correction waits for it.
            duration = _MAX_FADE_SECONDS if rate > _STOP_RATE else _RECOVERY_SECONDS
            self._strength = min(self._strength + elapsed / duration, 1)
        return FadeState(self._strength, is_frozen)

    def _record_level(self, level: float) -> tuple[float, float]:
        """Return the level one window ago, and the relative change per second since then."""
        history = self._history
        history.append((self._time, level))
        while len(history) > 1 and history[1][0] <= self._time - _TREND_WINDOW_SECONDS:
            history.popleft()
        earlier_time, earlier_level = history[0]
        window = max(self._time - earlier_time, _TREND_WINDOW_SECONDS)
        return earlier_level, (level - earlier_level) / max(earlier_level, BLACK_LEVEL) / window
