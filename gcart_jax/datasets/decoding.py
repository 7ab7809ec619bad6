"""Decoding an image for a dataset, with access to the original pixels for hashing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class DecodedImage(NamedTuple):
    pixels: np.ndarray
    get_original: Callable[[], np.ndarray]
    """Returns the pixels at the file's native size. It may decode the file again."""


def decode_image(name: str, content: bytes, min_side: int | None = None) -> DecodedImage:
    """Decode a file as flattened sRGB. A JPEG is downscaled up to 8x, not below `min_side`."""
    from gcart_jax.image_io.decode import decode_photo  # A cached split needs no decoder.

    photo = decode_photo(name, content, min_side)
    pixels = photo.to_opaque_srgb()
    if min_side and photo.format == "JPEG" and min(pixels.shape[:2]) >= min_side:
        return DecodedImage(pixels, lambda: decode_photo(name, content).to_opaque_srgb())
    return DecodedImage(pixels, lambda: pixels)


Decoder = Callable[[str, bytes], DecodedImage]
"""Decodes a file at the model's input size. It takes the file's name and content."""
Resize = Callable[[np.ndarray], np.ndarray]
"""Resizes an HWC image to a model's input size. Its `repr` is part of the cache key."""
