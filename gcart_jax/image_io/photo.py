"""A decoded image file, and its conversion to sRGB."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from gcart_jax.image_io.bit_depth import convert_bit_depth

_BACKGROUND_LEVEL = 0.5  # Both black and white strokes are visible on mid-gray.


@dataclass(frozen=True, eq=False)
class Photo:
    """Upright samples, uint8 or uint16, each shaped (height, width, channels)."""

    colors: np.ndarray
    """Gray or RGB, in the color space of the ICC `profile`, or in sRGB if that is None."""
    profile: bytes | None = None
    alpha: np.ndarray | None = None
    extra_channels: np.ndarray | None = None
    """A TIFF's channels that are neither color nor alpha, such as a saved selection."""
    format: str = ""
    has_multiple_frames: bool = False
    """Whether the file has further animation frames or pages, which were not decoded."""
    bit_depth: int = 8
    """The file's bits per sample, or 8 if it has fewer."""
    is_converted: bool = False
    """Whether `colors` were converted to sRGB, or the file's profile was invalid and ignored."""

    @property
    def mask(self) -> np.ndarray | None:
        """True where alpha is nonzero, or None if there is no alpha."""
        return None if self.alpha is None else self.alpha[..., 0] > 0

    def to_srgb(self, dtype: DTypeLike | None = None) -> np.ndarray:
        """Return three sRGB channels of `dtype`, by default that of `colors`."""
        dtype = dtype or self.colors.dtype
        if self.profile:
            from gcart_jax.image_io import color

            if not color.is_srgb_profile(self.profile):
                return color.convert_to_srgb(self.colors, self.profile, dtype)
        pixels = convert_bit_depth(self.colors, dtype)
        return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)

    def to_opaque_srgb(self) -> np.ndarray:
        """Return the sRGB pixels composited over mid-gray, which is a classifier's input."""
        pixels = self.to_srgb()
        if self.alpha is None:
            return pixels
        white = np.iinfo(pixels.dtype).max
        opacity = self.alpha / np.float32(white)
        composite = pixels * opacity + _BACKGROUND_LEVEL * white * (1 - opacity)
        return np.rint(composite).astype(pixels.dtype)
