"""One photo, stored in each color space and sample layout that the reader supports."""

import struct
import zlib

import numpy as np
import pyvips
import tifffile
from PIL import Image, ImageCms

from gcart_jax.image_io.decode import read_photo
from tests.helpers.photos import (
    convert_to_uint8,
    insert_png_chunks,
    make_scene,
    save_16_bit_image,
    save_image,
)

DISPLAYED_PIXELS = convert_to_uint8(0.4 * make_scene() * (1.2, 0.9, 0.6))
LINEAR_PIXELS = ((DISPLAYED_PIXELS / 255 + 0.055) / 1.055) ** 2.4
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
P3_CHROMATICITIES = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)


def convert_to_uint16(image):
    return np.rint(65535 * image).astype(np.uint16)


def convert_displayed_image(space):
    image = pyvips.Image.new_from_array(DISPLAYED_PIXELS, interpretation="srgb")
    return image.icc_transform(space, input_profile="srgb")


def build_linear_profile():
    """Return the sRGB profile with its parametric curve replaced by a gamma of 1."""
    offset = SRGB_PROFILE.index(b"para") + 8
    return SRGB_PROFILE[:offset] + struct.pack(">HHI", 0, 0, 65536) + SRGB_PROFILE[offset + 8 :]


def write_tagged_avif(path, pixels, primaries, transfer):
    content = save_image(pixels, path, quality=100, subsampling="4:4:4").read_bytes()
    offset = content.index(b"colrnclx") + 8
    path.write_bytes(
        content[:offset] + struct.pack(">HH", primaries, transfer) + content[offset + 4 :]
    )


def write_with_thumbnail(path):
    tifffile.imwrite(path, DISPLAYED_PIXELS)
    tifffile.imwrite(path, DISPLAYED_PIXELS[::4, ::4], append=True, subfiletype=1)


def write_without_end_marker(path):
    path.write_bytes(
        save_image(DISPLAYED_PIXELS, path, quality=100, subsampling=0).read_bytes()[:-2]
    )


WRITERS = {
    "ycbcr.tif": lambda path: tifffile.imwrite(
        path,
        np.asarray(Image.fromarray(DISPLAYED_PIXELS).convert("YCbCr")),
        photometric="ycbcr",
        subsampling=(1, 1),
    ),
    "jpeg.tif": lambda path: convert_displayed_image("srgb").tiffsave(
        path, compression="jpeg", Q=89
    ),
    "planar.tif": lambda path: tifffile.imwrite(
        path, convert_to_uint16(DISPLAYED_PIXELS / 255).transpose(2, 0, 1), photometric="rgb"
    ),
    "lab.tif": lambda path: (
        pyvips.Image.new_from_array(DISPLAYED_PIXELS, interpretation="srgb")
        .colourspace("labs")
        .tiffsave(path)
    ),
    "palette.tif": lambda path: Image.fromarray(DISPLAYED_PIXELS).quantize().save(path),
    "cmyk.tif": lambda path: convert_displayed_image("cmyk").tiffsave(path),
    "cmyk.jpg": lambda path: convert_displayed_image("cmyk").jpegsave(path, Q=100),
    "linear_profile.tif": lambda path: tifffile.imwrite(
        path, convert_to_uint16(LINEAR_PIXELS), iccprofile=build_linear_profile()
    ),
    "with_thumbnail.tif": write_with_thumbnail,
    "gamma_one.png": lambda path: insert_png_chunks(
        save_16_bit_image(convert_to_uint16(LINEAR_PIXELS), path), gAMA=struct.pack(">I", 100_000)
    ),
    "interlaced.png": lambda path: save_16_bit_image(
        convert_to_uint16(DISPLAYED_PIXELS / 255), path, interlace=True
    ),
    "16_bit.ppm": lambda path: path.write_bytes(
        b"P6 64 48 65535\n" + convert_to_uint16(DISPLAYED_PIXELS / 255).astype(">u2").tobytes()
    ),
    "plain.ppm": lambda path: path.write_text(
        "P3 64 48 65535\n" + " ".join(map(str, convert_to_uint16(DISPLAYED_PIXELS / 255).ravel()))
    ),
    "gamma_and_long_text.png": lambda path: insert_png_chunks(
        save_16_bit_image(convert_to_uint16(LINEAR_PIXELS), path),
        gAMA=struct.pack(">I", 100_000),
        zTXt=b"Comment\0\0" + zlib.compress(b"x" * 2**21),  # Pillow rejects over 1 MB.
    ),
    "code_points_in_a_text.png": lambda path: insert_png_chunks(
        save_image(DISPLAYED_PIXELS, path), prVt=b"\0\0\0\4cICP\x09\x10\0\1"
    ),
    "p3.png": lambda path: convert_displayed_image("p3").pngsave(path),
    "p3_code_points.png": lambda path: insert_png_chunks(
        save_image(convert_displayed_image("p3").numpy(), path), cICP=bytes([12, 13, 0, 1])
    ),
    "p3_chromaticities.png": lambda path: insert_png_chunks(
        save_image(convert_displayed_image("p3").numpy(), path), cHRM=P3_CHROMATICITIES
    ),
    "p3.avif": lambda path: write_tagged_avif(path, convert_displayed_image("p3").numpy(), 12, 13),
    "ten_bit.avif": lambda path: save_16_bit_image(
        convert_to_uint16(DISPLAYED_PIXELS / 255), path, bitdepth=10, lossless=True
    ),
    "no_end_marker.jpg": write_without_end_marker,
    "jpeg_inside.heic": lambda path: save_image(
        DISPLAYED_PIXELS, path, format="JPEG", quality=100, subsampling=0
    ),
    "headless_exif.png": lambda path: insert_png_chunks(
        save_image(DISPLAYED_PIXELS, path), eXIf=b"\0\0\0\x08\0\0"
    ),
    "large_profile.png": lambda path: save_image(
        DISPLAYED_PIXELS, path, icc_profile=SRGB_PROFILE + bytes(1_200_000)
    ),
    "corrupt_profile.png": lambda path: save_image(
        DISPLAYED_PIXELS, path, icc_profile=SRGB_PROFILE[:100]
    ),
}


def get_tolerance(name):
    """Return the mean error, in 8-bit levels, allowed for the file `name` of `WRITERS`."""
    if "cmyk" in name:
        return 9
    return 2 if name in ("jpeg.tif", "ycbcr.tif", "palette.tif") else 0.8


def read_levels(path):
    pixels = read_photo(path).to_srgb()
    return pixels * (255 / np.iinfo(pixels.dtype).max)


def write_raw_tiff(path, photometric=32803, has_preview=True):
    """Write the layout of NEF and DNG files: an RGB preview, and sensor data in a SubIFD."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as file:
        if has_preview:
            file.write(DISPLAYED_PIXELS[::4, ::4], subfiletype=1, subifds=1, metadata=None)
        samples = convert_to_uint16(
            LINEAR_PIXELS if photometric == 34892 else LINEAR_PIXELS[..., 0]
        )
        file.write(samples, photometric=photometric, metadata=None)
    return path
