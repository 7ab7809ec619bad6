"""Decoding of the formats whose container determines the backend or the samples' meaning."""

from dataclasses import replace

from gcart_jax.errors import MediaError
from gcart_jax.image_io.color import ColorTags
from gcart_jax.image_io.containers import heif, tiff
from gcart_jax.image_io.decoders.base import Raster
from gcart_jax.image_io.decoders.libheif import decode_heic, unpremultiply_alpha
from gcart_jax.image_io.decoders.libvips import decode_with_libvips
from gcart_jax.image_io.decoders.pillow import decode_raster

_RAW_MESSAGE = "camera raw files are not supported; export it as a 16-bit TIFF from a raw converter"


def decode_container(content: bytes, file_format: str) -> Raster:
    """Decode `content` whose `file_format` is HEIC, AVIF or TIFF, and reject RAW."""
    if file_format == "RAW":
        raise MediaError(_RAW_MESSAGE)
    decoders = {"HEIC": decode_heic, "AVIF": _decode_avif, "TIFF": _decode_tiff}
    return decoders[file_format](content)


def _decode_avif(content: bytes) -> Raster:
    primary = heif.describe_primary_image(content)
    raster = decode_with_libvips(content) if primary.is_high_bit_depth else decode_raster(content)
    if primary.is_high_bit_depth and primary.is_premultiplied:  # Pillow does this itself.
        raster.samples = unpremultiply_alpha(raster.samples)
    return replace(raster, color_tags=ColorTags(primary.code_points))


def _decode_tiff(content: bytes) -> Raster:
    layout = tiff.read_layout(content)
    if layout.is_raw:
        raise MediaError(_RAW_MESSAGE)
    if layout.starts_with_preview:
        raise MediaError("its first page is only a preview, as in raw files; export the full image")
    return replace(
        decode_raster(content),
        has_multiple_frames=layout.has_pages,
        alpha_index=layout.alpha_index,
        is_gray=layout.is_gray,
    )
