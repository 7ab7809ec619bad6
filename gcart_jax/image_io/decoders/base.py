"""The result type and the size limit that all decoders share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gcart_jax.errors import MediaError

if TYPE_CHECKING:
    from gcart_jax.image_io.color import ColorTags

MAX_PIXELS = 250_000_000


@dataclass
class Raster:
    """HWC samples as stored, before orientation and color management."""

    samples: np.ndarray
    format: str
    icc_profile: bytes | None = None
    color_tags: "ColorTags | None" = None
    orientation: int | None = None
    """The EXIF orientation, or 1 if the decoder has applied it."""
    xmp: bytes | None = None
    has_multiple_frames: bool = False
    alpha_index: int | None = 0
    """The index of alpha among the channels after the color channels, if there are any."""
    bit_depth: int | None = None
    """The bits per sample, if they differ from those of the dtype."""
    is_converted: bool = False
    is_gray: bool = False


def check_image_size(width: int, height: int) -> None:
    """Raise `MediaError` if the pixel count exceeds `MAX_PIXELS`."""
    if width * height > MAX_PIXELS:
        raise MediaError(f"{width}x{height} exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
