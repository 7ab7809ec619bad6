"""The strength and exposure adjustments that are applied to any enhancer's output."""

import functools
from dataclasses import dataclass

import numpy as np

from gcart_jax.arrays import GAMMA, get_white_level
from gcart_jax.errors import ConfigError
from gcart_jax.runtime.batching import get_tile_pixel_count
from gcart_jax.runtime.threads import map_in_threads

MAX_EXPOSURE_STOPS = 3


@dataclass(frozen=True)
class Postprocess:
    """The user's adjustments. A value out of range raises `ConfigError`."""

    strength: float = 1.0
    """The blend weight of the enhanced image against the original, in [0, 1]."""
    exposure: float = 0.0
    """The exposure change in stops, applied after blending."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise ConfigError(f"strength must be from 0 to 1, got {self.strength}.")
        if not abs(self.exposure) <= MAX_EXPOSURE_STOPS:
            raise ConfigError(
                f"exposure must be in [-{MAX_EXPOSURE_STOPS}, {MAX_EXPOSURE_STOPS}] stops, "
                f"got {self.exposure}."
            )

    def apply(self, images: np.ndarray, enhanced: np.ndarray) -> None:
        """Blend `enhanced` with the original `images` and adjust its exposure, in place."""
        if self == Postprocess():
            return
        flat_images = images.reshape(-1)
        flat_enhanced = enhanced.reshape(-1)
        table = _build_lookup_table(self) if images.dtype == np.uint8 else None

        def adjust_chunk(start: int) -> None:
            original, result = (
                samples[start : start + get_tile_pixel_count()]
                for samples in (flat_images, flat_enhanced)
            )
            if table is None:
                result[:] = self._adjust_samples(original, result)
            else:
                table.take(original.astype(np.uint16) << 8 | result, out=result, mode="clip")

        list(map_in_threads(adjust_chunk, range(0, len(flat_enhanced), get_tile_pixel_count())))

    def _adjust_samples(self, original: np.ndarray, result: np.ndarray) -> np.ndarray:
        white = get_white_level(original.dtype)
        blended = (1 - self.strength) * original.astype(float)
        blended += self.strength * result.astype(float)
        blended = white * self._apply_exposure(blended / white) if self.exposure else blended
        return (blended.round() if original.dtype.kind == "u" else blended).astype(original.dtype)

    def _apply_exposure(self, values: np.ndarray) -> np.ndarray:
        """Scale linear light by 2**exposure, with a highlight roll-off instead of clipping."""
        gain = 2 ** (self.exposure / GAMMA)
        squares = np.square(values.clip(0, 1))
        return gain * values / np.sqrt(np.sqrt(1 + max(gain**4 - 1, 0) * np.square(squares)))


@functools.lru_cache(1)
def _build_lookup_table(postprocess: Postprocess) -> np.ndarray:
    """Return the output for each (original, enhanced) uint8 pair, cached across frames."""
    return postprocess._adjust_samples(*np.indices((256, 256), np.uint8)).ravel()
