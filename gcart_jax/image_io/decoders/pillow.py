"""The default decoder. Pillow is ten times as fast as libvips on small images."""

import io
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image, ImageFile

from gcart_jax.image_io.decoders.base import Raster, check_image_size


def decode_raster(content: bytes, min_side: int | None = None) -> Raster:
    """Decode with Pillow where that is lossless, and otherwise with a fallback decoder."""
    image = None
    # Pillow also rejects valid files, for their size or for a large profile.
    with suppress(Exception):
        image = Image.open(io.BytesIO(content))
    if image is not None:
        check_image_size(*image.size)
    if image is None or not _is_lossless(content, image):
        from gcart_jax.image_io.decoders.fallback import decode_without_pillow

        return decode_without_pillow(content, image)
    if min_side:
        image.draft(None, (min_side, min_side))
    try:
        return _load_raster(image)
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
    from gcart_jax.image_io.decoders.fallback import decode_unterminated_jpeg

    return decode_unterminated_jpeg(content)


def _is_lossless(content: bytes, image: ImageFile.ImageFile) -> bool:
    """Return False where Pillow would truncate samples to 8 bits or ignore a CMYK profile."""
    if image.format == "PNG":
        return ";16B" not in str(image.tile[0].args)
    if image.format == "JPEG":
        return image.mode != "CMYK"
    from gcart_jax.image_io.decoders.fallback import needs_fallback

    return not needs_fallback(content, image)


def _load_raster(image: ImageFile.ImageFile) -> Raster:
    file_format = "JPEG" if image.format == "MPO" else str(image.format)
    has_multiple_frames = file_format not in ("JPEG", "TIFF") and getattr(
        image, "is_animated", False
    )
    image.load()
    if image.mode.startswith(("I", "F")):
        from gcart_jax.image_io.decoders.fallback import scale_gray_to_uint16

        samples = scale_gray_to_uint16(image)
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        samples = np.asarray(image if image.mode == mode else image.convert(mode))
    raster = Raster(np.atleast_3d(samples), file_format, has_multiple_frames=has_multiple_frames)
    raster.icc_profile = image.info.get("icc_profile")
    raster.xmp = image.info.get("xmp")
    if file_format == "TIFF":  # Pillow has applied the orientation.
        raster.orientation = 1
    elif image.info:  # `getexif` is slow, and finds nothing without `info`.
        with suppress(Exception):  # Viewers ignore corrupt EXIF.
            raster.orientation = image.getexif().get(ExifTags.Base.Orientation)
    return raster
