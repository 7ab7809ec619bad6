"""Frame-by-frame enhancement, with curves that are smoothed over time and reset at a cut."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from gcart_jax.arrays import check_range, get_white_level, validate_images
from gcart_jax.datasets.bit_depth import scale_to_full_range
from gcart_jax.enhancement.black_bars import compute_picture_masks, intersect_masks
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.fade_state import FadeState
from gcart_jax.enhancement.live_fades import LiveFades
from gcart_jax.enhancement.postprocess import Postprocess
from gcart_jax.enhancement.temporal_filter import LightChange, LightTracker
from gcart_jax.errors import ConfigError

DEFAULT_FPS = 30
_REFIT_INTERVAL_SECONDS = 0.19  # The maximum age of the EMA's target under steady illumination.
_BAR_SAMPLE_STRIDE = 7
_MIN_BAR_BLACK_FRACTION = 0.85  # Below 1, so that a bar with subtitles remains a bar.


class FrameStream:
    """Enhances the frames of a camera or a clip. Call it with each frame, in order.

    Args:
        enhancer: The front-end and its weights.
        postprocess: The strength and exposure.
        fps: The frame rate, used for frames that have no `time`.
        fade_states: One for each frame of a clip. With None, fades are detected causally.

    Raises:
        ConfigError: If `fps` is not a finite number above 0.
    """

    def __init__(
        self,
        enhancer: Enhancer,
        postprocess: Postprocess,
        fps: float = DEFAULT_FPS,
        fade_states: Iterator[FadeState] | None = None,
    ) -> None:
        if not (_is_finite_number(fps) and fps > 0):
            raise ConfigError(f"fps must be > 0, got {fps!r}.")
        self._enhancer = enhancer
        self._postprocess = postprocess
        self._interval = 1 / float(fps)
        self._fade_states = fade_states
        self.reset()

    def reset(self) -> None:
        """Discard the temporal state, so that the next frame is treated as the first."""
        self._light_tracker = LightTracker()
        self._live_fades = LiveFades()
        self._time = -math.inf
        self._fit_age = math.inf
        self._smoothed_parameters: Any = None
        self._target_parameters: Any = None
        self._picture_mask: np.ndarray | None = None

    def __call__(
        self, frame: ArrayLike, time: float | None = None, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Enhance the next frame.

        Args:
            frame: An HWC RGB image.
            time: Its timestamp in seconds, needed only if the frame rate varies. A timestamp
                before the previous one resets the stream.
            mask: (height, width). Pixels where it is zero are ignored and left unchanged.

        Returns:
            The enhanced frame, with the same shape and dtype.

        Raises:
            GcartError: If `frame`, `time` or `mask` is invalid.
        """
        pixels = validate_images(frame, ranks=(3,))
        check_range(pixels)  # Before the frame affects the state.
        scaled = scale_to_full_range(pixels, self._enhancer.bit_depth)
        user_mask = intersect_masks(None, mask, (1, *pixels.shape[:2]))
        elapsed = self._advance_clock(time)
        change = self._light_tracker.update(scaled, elapsed)
        self._fit_age += elapsed
        if self._fade_states is None:
            fade = self._live_fades.update(self._light_tracker.levels, elapsed, change)
        else:
            fade = next(self._fade_states)
        if fade.reference_frame is not None:  # Only the curves and the bars are needed.
            self._enhance_frame(fade.reference_frame, LightChange(1, is_cut=True), 0, user_mask)
        if fade.is_frozen:
            if change.is_cut or change.is_fast:  # If it was not a fade, the curves must catch up.
                self._light_tracker.restart_fast_mode()
            change = LightChange(0)
        strength = 1 if self._enhancer.shared_correction else fade.strength
        return self._enhance_frame(pixels, change, strength, user_mask)

    def _enhance_frame(
        self, pixels: np.ndarray, change: LightChange, strength: float, user_mask: np.ndarray | None
    ) -> np.ndarray:
        """Update the curves and the black bars according to `change`, and apply them."""
        scaled = scale_to_full_range(pixels, self._enhancer.bit_depth)
        self._picture_mask = _update_picture_mask(scaled, self._picture_mask, change)

        def smooth_parameters(fit: Callable[[], Any]) -> Any:
            if change.is_cut or change.is_fast or self._fit_age >= _REFIT_INTERVAL_SECONDS:
                self._target_parameters = jax.device_get(fit())
                self._fit_age = 0
            previous = self._target_parameters if change.is_cut else self._smoothed_parameters
            weight = np.float32(change.ema_weight)
            self._smoothed_parameters = jax.tree.map(
                lambda average, target: average + weight * (target - average),
                previous,
                self._target_parameters,
            )
            return self._smoothed_parameters

        postprocess = replace(self._postprocess, strength=self._postprocess.strength * strength)
        masks = intersect_masks(self._picture_mask, user_mask, (1, *pixels.shape[:2]))
        return self._enhancer.enhance_validated_batch(
            pixels[None], postprocess, masks, smooth_parameters
        )[0]

    def _advance_clock(self, time: float | None) -> float:
        """Return the seconds since the previous frame. A decreasing `time` resets the stream."""
        if time is None:
            self._time += self._interval
            return self._interval
        if not _is_finite_number(time):
            raise ConfigError(f"time must be a finite number of seconds, got {time!r}.")
        if time < self._time:
            self.reset()
        elapsed = float(time) - self._time
        self._time = float(time)
        return elapsed if 0 < elapsed < math.inf else self._interval


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _update_picture_mask(
    pixels: np.ndarray, previous: np.ndarray | None, change: LightChange
) -> np.ndarray | None:
    """Return the mask of the picture inside the black bars, or None if there are none.

    Bars are detected only at a cut or during a fade-in, and can then only shrink, so that a dark
    edge does not flicker between bar and picture.
    """
    if change.is_cut or previous is None or previous.shape[1:] != pixels.shape[:2]:
        return (
            compute_picture_masks(pixels[None], None) if change.is_cut or change.is_rising else None
        )
    stride = _BAR_SAMPLE_STRIDE
    bars = pixels[::stride, ::stride][~previous[0, ::stride, ::stride]]
    if bars.size and (bars <= get_white_level(pixels.dtype) / 255).mean() > _MIN_BAR_BLACK_FRACTION:
        return previous
    picture = compute_picture_masks(pixels[None], None)
    return None if picture is None else picture | previous
