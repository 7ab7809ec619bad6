"""The decoder for HEIC files, which needs the heic extra."""

import io

import numpy as np

from gcart_jax.errors import require_extra
from gcart_jax.image_io.color import ColorTags
from gcart_jax.image_io.decoders.base import Raster, check_image_size


def decode_heic(content: bytes) -> Raster:
    """Decode the primary image. libheif applies the container's rotation and crop."""
    with require_extra("HEIC", "heic"):
        import pillow_heif

    image = pillow_heif.open_heif(io.BytesIO(content), convert_hdr_to_8bit=False)
    check_image_size(*image.size)
    samples = np.atleast_3d(np.array(image))
    bit_depth = image.info["bit_depth"]
    if bit_depth > 8:  # The decoder only shifts to 16 bits, which leaves white below 65535.
        samples |= samples >> bit_depth
    if image.premultiplied_alpha:
        samples = unpremultiply_alpha(samples)
    nclx = image.info.get("nclx_profile")
    tags = ColorTags((nclx["color_primaries"], nclx["transfer_characteristics"])) if nclx else None
    icc_profile = image.info.get("icc_profile")
    return Raster(samples, "HEIC", icc_profile, tags, orientation=1, bit_depth=bit_depth)


def unpremultiply_alpha(samples: np.ndarray) -> np.ndarray:
    """Return `samples` with the color channels divided by the last channel, which is alpha."""
    colors, alpha = samples[..., :-1], samples[..., -1:]
    white = np.iinfo(samples.dtype).max
    straight = np.rint(colors * (np.float32(white) / np.maximum(alpha, 1))).clip(0, white)
    return np.dstack([straight.astype(samples.dtype), alpha])
