"""`read_photo` returns what a color-managed viewer displays, or rejects the file."""

import logging
import struct
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from gcart_jax.datasets.resizing import CenterCrop, decode_resized
from gcart_jax.errors import MediaError
from gcart_jax.image_io.decode import read_photo
from tests.helpers.color_spaces import (
    DISPLAYED_PIXELS,
    LINEAR_PIXELS,
    SRGB_PROFILE,
    WRITERS,
    convert_to_uint16,
    get_tolerance,
    read_levels,
    write_raw_tiff,
    write_tagged_avif,
)
from tests.helpers.photos import (
    convert_to_uint8,
    insert_png_chunks,
    make_dark_photo,
    make_scene,
    save_image,
)


@pytest.mark.parametrize("name", WRITERS)
def test_decoded_pixels_match_the_displayed_image(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert abs(read_levels(tmp_path / name) - DISPLAYED_PIXELS).mean() < get_tolerance(name)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp", ".gif", ".tif", ".avif"])
@pytest.mark.parametrize("size", [None, (10, 12)])
def test_8_bit_files_decode_to_the_pixels_that_stored_runs_trained_on(tmp_path, suffix, size):
    path = save_image(
        convert_to_uint8(make_scene(), 9), tmp_path / f"a{suffix}", icc_profile=SRGB_PROFILE
    )
    if suffix == ".png":
        insert_png_chunks(path, gAMA=struct.pack(">I", 45455))
    with Image.open(path) as image:
        image.draft(None, size and (24, 24))
        image = image.convert("RGB")
        expected = ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC) if size else image
    assert_array_equal(
        decode_resized("", path.read_bytes(), size and CenterCrop(size, None)).pixels,
        np.asarray(expected),
        strict=True,
    )


def test_gray_tiff_with_two_extra_channels_is_not_rgb(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        DISPLAYED_PIXELS,
        photometric="minisblack",
        planarconfig="contig",
        extrasamples=[2, 0],
    )
    photo = read_photo(tmp_path / "a.tif")
    assert_array_equal(
        np.dstack([photo.colors, photo.alpha, photo.extra_channels]), DISPLAYED_PIXELS
    )


def test_tiff_alpha_is_found_after_an_unspecified_channel(tmp_path):
    samples = np.dstack([DISPLAYED_PIXELS, make_dark_photo()[..., :2]])
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", extrasamples=[0, 2])
    photo = read_photo(tmp_path / "a.tif")
    assert_array_equal(np.dstack([photo.colors, photo.extra_channels, photo.alpha]), samples)


def test_16_bit_plain_ppm_keeps_its_depth(tmp_path):
    (tmp_path / "a.ppm").write_text("P3 1 1 65535 1 2 300")
    assert read_photo(tmp_path / "a.ppm").colors.ravel().tolist() == [1, 2, 300]


def test_12_bit_tiff_is_scaled_to_full_range(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.uint8([[0x00, 0x1F, 0xFF]]), byteorder="<")
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["BitsPerSample"].overwrite(12)
        file.pages[0].tags["ImageWidth"].overwrite(2)
    assert read_photo(path).colors.ravel().tolist() == [16, 65535]


def test_narrow_range_png_is_rejected(tmp_path):
    path = insert_png_chunks(
        save_image(DISPLAYED_PIXELS, tmp_path / "a.png"), cICP=bytes([1, 13, 0, 0])
    )
    with pytest.raises(MediaError, match="narrow-range"):
        read_photo(path)


def test_libvips_logs_nothing_for_a_16_bit_tiff(tmp_path, caplog):
    private_tag = (65000, "s", 0, "libtiff warns of this tag", True)
    tifffile.imwrite(tmp_path / "a.tif", convert_to_uint16(LINEAR_PIXELS), extratags=[private_tag])
    with caplog.at_level(logging.INFO):
        assert_array_equal(read_photo(tmp_path / "a.tif").colors, convert_to_uint16(LINEAR_PIXELS))
        assert not caplog.records
        logging.getLogger("pyvips").warning("from the caller's own use of libvips")
    assert len(caplog.records) == 1


def write_cr2(path):
    content = save_image(DISPLAYED_PIXELS, path, format="TIFF").read_bytes()
    path.write_bytes(content[:8] + b"CR\2\0" + content[12:])


RAW_WRITERS = {
    "mosaic.nef": write_raw_tiff,
    "renamed.tif": write_raw_tiff,
    "linear.dng": lambda path: write_raw_tiff(path, photometric=34892),
    "no_preview.dng": lambda path: write_raw_tiff(path, has_preview=False),
    "untagged_sensor.tif": lambda path: write_raw_tiff(path, photometric=1),
    "a.cr2": write_cr2,
    "a.cr3": lambda path: path.write_bytes(b"\0\0\0\x18ftypcrx " + bytes(64)),
    "a.raf": lambda path: path.write_bytes(b"FUJIFILMCCD-RAW " + bytes(64)),
}


@pytest.mark.parametrize("name", RAW_WRITERS)
def test_raw_files_are_rejected_by_content(tmp_path, name):
    RAW_WRITERS[name](tmp_path / name)
    with pytest.raises(MediaError, match=r"raw files"):
        read_photo(tmp_path / name)


def test_hdr_avif_is_rejected(tmp_path):
    write_tagged_avif(tmp_path / "a.avif", DISPLAYED_PIXELS, 9, 16)
    with pytest.raises(MediaError, match="HDR, with the PQ curve"):
        read_photo(tmp_path / "a.avif")


def test_oversized_image_is_rejected_from_its_header(tmp_path):
    path = save_image(make_dark_photo(), tmp_path / "a.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 20_000, 13_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(MediaError, match="250 megapixels"):
        read_photo(path)


@pytest.mark.parametrize("name", ["a.jxl", "a.jpg"])
def test_unrecognized_content_is_rejected(tmp_path, name):
    (tmp_path / name).write_text("text")
    with pytest.raises(MediaError, match="not an image"):
        read_photo(tmp_path / name)
