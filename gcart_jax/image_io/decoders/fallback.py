"""Detection and decoding of the files that Pillow would reject or decode with a loss."""

import io
from typing import cast

import numpy as np
from PIL import ExifTags, ImageFile, TiffImagePlugin

from gcart_jax.errors import MediaError
from gcart_jax.image_io.containers.isobmff import iterate_boxes
from gcart_jax.image_io.decoders.base import Raster

_JPEG_2000_CODESTREAM = b"\xff\x4f\xff\x51"
_YCBCR_PHOTOMETRIC = 6
_END_OF_IMAGE = b"\xff\xd9"


def needs_fallback(content: bytes, image: ImageFile.ImageFile) -> bool:
    """Return whether Pillow would lose precision or color management on `content`.

    Args:
        content: The file's bytes.
        image: Its header, as Pillow reads it.

    Raises:
        MediaError: If Pillow would truncate the samples, and no other decoder reads the format.
    """
    if image.format in ("JPEG2000", "SGI") and image.mode != "I;16":
        bit_depth = 8 * content[3] if image.format == "SGI" else _read_jpeg_2000_depth(content)
        if bit_depth > 8:
            raise MediaError(
                f"its {bit_depth}-bit {image.format} samples would be truncated to 8 bits; "
                "convert it to a 16-bit TIFF or PNG"
            )
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        # libvips misreads YCbCr, and cannot unpack 12 bits.
        is_ycbcr = image.tag_v2.get(ExifTags.Base.PhotometricInterpretation) == _YCBCR_PHOTOMETRIC
        return not (is_ycbcr or image.tag_v2.get(ExifTags.Base.BitsPerSample) == (12,))
    if image.format == "PPM" and image.mode == "RGB" and image.tile[0].codec_name != "raw":
        return _get_ppm_max_value(image) > 255
    return image.mode == "CMYK"


def decode_without_pillow(content: bytes, image: ImageFile.ImageFile | None) -> Raster:
    """Decode `content`. `image` is its header as Pillow reads it, or None if Pillow rejects it."""
    if image is not None and image.format == "PPM" and image.mode == "RGB":
        return _decode_16_bit_ppm(content, image)
    from gcart_jax.image_io.decoders.libvips import decode_with_libvips

    return decode_with_libvips(content)


def decode_unterminated_jpeg(content: bytes) -> Raster:
    """Decode a JPEG that lacks only its end marker. libjpeg warns if it lacks pixels too."""
    from gcart_jax.image_io.decoders.libvips import decode_with_libvips

    return decode_with_libvips(content + _END_OF_IMAGE, fail_on="warning")


def scale_gray_to_uint16(image: ImageFile.ImageFile) -> np.ndarray:
    """Return the samples of an `image` in one of Pillow's I or F modes as full-range uint16."""
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
        raise MediaError("32-bit pixels have no fixed white level; save it with 8 or 16 bits")
    white = 4095 if image.format == "TIFF" else 65535
    return np.rint(np.asarray(image) * np.float32(65535 / white)).astype(np.uint16)


def _read_jpeg_2000_depth(content: bytes) -> int:
    """Return the largest component bit depth in the SIZ segment that starts the codestream."""
    start = 0
    if not content.startswith(_JPEG_2000_CODESTREAM):
        boxes = iterate_boxes(io.BytesIO(content), 0, len(content))
        start = next((box.payload_start for box in boxes if box.box_type == b"jp2c"), len(content))
    component_count = int.from_bytes(content[start + 40 : start + 42])
    precisions = content[start + 42 : start + 42 + 3 * component_count : 3]
    return max(((precision & 0x7F) + 1 for precision in precisions), default=0)


def _get_ppm_max_value(image: ImageFile.ImageFile) -> int:
    return cast(tuple[str, int], image.tile[0].args)[-1]


def _decode_16_bit_ppm(content: bytes, image: ImageFile.ImageFile) -> Raster:
    """Decode a format that raw converters write, and for which libvips's wheel has no loader."""
    tile = image.tile[0]
    sample_count = 3 * image.width * image.height
    if tile.codec_name == "ppm_plain":
        stored = np.array(content[tile.offset :].split()[:sample_count]).astype(np.uint16)
    else:
        stored = np.frombuffer(content, ">u2", sample_count, tile.offset)
    samples = stored * np.float32(65535 / _get_ppm_max_value(image))
    return Raster(np.rint(samples).astype(np.uint16).reshape(image.height, -1, 3), "PPM")
