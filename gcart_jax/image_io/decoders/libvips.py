"""The decoder for 16-bit color, CMYK, Lab and most TIFF files."""

from gcart_jax.errors import MediaError
from gcart_jax.image_io import libvips
from gcart_jax.image_io.decoders.base import Raster, check_image_size
from gcart_jax.image_io.metadata import read_metadata
from gcart_jax.image_io.signatures import identify_format


def decode_with_libvips(content: bytes, fail_on: str = "error") -> Raster:
    """Decode `content`. `fail_on` is the lowest libvips severity that raises an error."""
    file_format = identify_format(content)
    image = libvips.open_header(content, fail_on)
    if image is None:
        raise MediaError("it is not an image in a supported format")
    check_image_size(image.width, image.height)
    is_converted = image.interpretation not in ("srgb", "rgb16", "b-w", "grey16")
    if image.format not in ("uchar", "ushort") and image.interpretation not in ("lab", "labs"):
        raise MediaError(f"its pixels are of type {image.format}; save it with 8 or 16 bits")
    metadata = read_metadata(content)  # libvips misses the PNG chunks after the image data.
    orientation = metadata.exif.orientation if metadata.exif else None
    icc_profile = None if is_converted else libvips.get_field(image, "icc-profile-data")
    with libvips.use_libvips():
        if is_converted:
            image = image.colourspace("rgb16" if image.format in ("ushort", "short") else "srgb")
        samples = libvips.to_array(image)
    is_avif = file_format == "AVIF"
    return Raster(
        samples,
        file_format,
        icc_profile,
        orientation=1 if is_avif else orientation,  # libvips has applied an AVIF's rotation.
        xmp=metadata.xmp,
        has_multiple_frames=libvips.get_field(image, "n-pages", 1) > 1,
        bit_depth=libvips.get_field(image, "bits-per-sample") if is_avif else None,
        is_converted=is_converted,
    )
