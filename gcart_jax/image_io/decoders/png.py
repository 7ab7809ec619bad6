"""Decoding of PNG files whose chunks may declare a color space or an animation."""

import struct

from gcart_jax.errors import MediaError
from gcart_jax.image_io.containers.png_chunks import read_header_chunks
from gcart_jax.image_io.decoders.base import Raster
from gcart_jax.image_io.decoders.pillow import decode_raster

_FIXED_POINT_SCALE = 100_000


def decode_png(content: bytes) -> Raster:
    """Decode `content`, and attach the color tags that precede its image data."""
    raster = decode_raster(content)
    chunks = read_header_chunks(content)
    raster.has_multiple_frames |= int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1
    if chunks.keys().isdisjoint((b"cICP", b"cHRM", b"gAMA")):
        return raster
    from gcart_jax.image_io.color import ColorTags

    if len(chunks.get(b"cICP", b"")) == 4:
        primaries, transfer, _matrix, is_full_range = chunks[b"cICP"]
        if not is_full_range:
            raise MediaError("its cICP chunk declares narrow-range samples; save it in full range")
        raster.color_tags = ColorTags((primaries, transfer), overrides_profile=True)
    elif b"sRGB" not in chunks:
        coordinates = struct.iter_unpack(">I", chunks.get(b"cHRM", b""))
        raster.color_tags = ColorTags(
            chromaticities=[value / _FIXED_POINT_SCALE for (value,) in coordinates],
            gamma=int.from_bytes(chunks.get(b"gAMA", b"")) / _FIXED_POINT_SCALE,
        )
    return raster
