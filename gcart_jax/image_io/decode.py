"""The only reader of image files. It returns what a color-managed viewer shows, at full depth.

The content alone selects the decoder. All but Pillow is imported only for files that need it.
"""

from pathlib import Path

import numpy as np

from gcart_jax.image_io.decoders.base import Raster
from gcart_jax.image_io.decoders.pillow import decode_raster
from gcart_jax.image_io.errors import wrap_media_errors
from gcart_jax.image_io.photo import Photo
from gcart_jax.image_io.signatures import identify_format


def read_file(path: Path) -> bytes:
    """Return the content of `path`, or raise `MediaError` if it cannot be read."""
    with wrap_media_errors(f"Cannot read {path}", OSError):
        return path.read_bytes()


def read_photo(path: Path, min_side: int | None = None) -> Photo:
    """Read the file at `path` and decode it with `decode_photo`."""
    return decode_photo(str(path), read_file(path), min_side)


def decode_photo(name: str, content: bytes, min_side: int | None = None) -> Photo:
    """Decode an image file, and apply its orientation and color tags.

    Args:
        name: The file's name, for error messages.
        content: The file's bytes.
        min_side: If given, a JPEG may be decoded at a reduced size with no side below it.

    Returns:
        The file's first frame or page.

    Raises:
        MediaError: If the file is corrupt, unsupported, HDR, camera raw or too large.
    """
    # The decoders raise many exception types on corrupt files.
    with wrap_media_errors(f"Cannot decode {name}", Exception):
        return _build_photo(_decode_by_format(content, min_side))


def _decode_by_format(content: bytes, min_side: int | None) -> Raster:
    file_format = identify_format(content)
    if file_format in ("RAW", "HEIC", "AVIF", "TIFF"):
        from gcart_jax.image_io.decoders.formats import decode_container

        return decode_container(content, file_format)
    if file_format == "PNG" and content[37:41] != b"IDAT":  # Chunks lie between IHDR and IDAT.
        from gcart_jax.image_io.decoders.png import decode_png

        return decode_png(content)
    return decode_raster(content, min_side)


def _build_photo(raster: Raster) -> Photo:
    samples = _apply_orientation(raster)
    channel_count = 1 if samples.shape[2] < 3 or raster.is_gray else 3
    colors = samples[..., :channel_count]
    extra_channels = samples[..., channel_count:]
    alpha = None
    if raster.alpha_index is not None and raster.alpha_index < extra_channels.shape[2]:
        alpha = extra_channels[..., raster.alpha_index : raster.alpha_index + 1]
        extra_channels = np.delete(extra_channels, raster.alpha_index, axis=2)
    profile = None
    is_converted = False
    if raster.icc_profile or raster.color_tags:
        from gcart_jax.image_io.color import resolve_color_space

        colors, profile, is_converted = resolve_color_space(
            colors, raster.color_tags, raster.icc_profile
        )
    return Photo(
        colors,
        profile,
        alpha,
        extra_channels if extra_channels.size else None,
        raster.format,
        raster.has_multiple_frames,
        raster.bit_depth or 8 * samples.itemsize,
        is_converted or raster.is_converted,
    )


def _apply_orientation(raster: Raster) -> np.ndarray:
    """Return upright samples. Orientations 5 to 8 are 1 to 4 of the transposed image."""
    orientation = raster.orientation
    if not orientation and raster.xmp:
        from gcart_jax.image_io.containers.xmp import read_orientation

        orientation = read_orientation(raster.xmp)
    samples = raster.samples
    if orientation is not None and orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
        orientation -= 4
    row_step = -1 if orientation in (3, 4) else 1
    column_step = -1 if orientation in (2, 3) else 1
    return samples[::row_step, ::column_step]
