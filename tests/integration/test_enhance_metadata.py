"""`gcart enhance` preserves a photo's color space and metadata, or reports what is lost."""

import os

import numpy as np
import pytest
import pyvips
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import gcart_jax
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_training_split
from gcart_jax.image_io.decode import read_photo
from tests.helpers.color_spaces import DISPLAYED_PIXELS, WRITERS, get_tolerance, read_levels
from tests.helpers.metadata import (
    EXIF_VALUE,
    IPTC,
    OUTPUT_SUFFIXES,
    P3_PROFILE,
    PIXELS,
    XMP,
    build_exif,
    build_xmp,
    read_item,
    write_photo,
)
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_image,
)

# For each kind: its label, what is written, what is read back, and the formats that cannot hold it.
KINDS = {
    "exif": ("EXIF", build_exif(), EXIF_VALUE, (".gif", ".bmp")),
    "xmp": ("XMP", XMP, XMP, (".gif", ".bmp")),
    "icc_profile": ("the color profile", P3_PROFILE, P3_PROFILE, (".gif", ".bmp")),
    "iptc": ("IPTC", IPTC, b"A caption", (".webp", ".avif", ".gif", ".bmp")),
}
INPUTS = [
    (kind, suffix)
    for kind in KINDS
    for suffix in (".jpg", ".tif", ".png", ".webp", ".avif", ".heic")[: 2 if kind == "iptc" else 6]
]


@pytest.mark.parametrize(("kind", "input_suffix"), INPUTS)
def test_format_conversion_preserves_or_reports_metadata(run_cli, tmp_path, kind, input_suffix):
    label, block, expected, unsupported_suffixes = KINDS[kind]
    source = write_photo(tmp_path / f"a{input_suffix}", **{kind: block})
    os.utime(source, ns=(0, 1_500_000_000_123_456_000))
    for suffix in {input_suffix, *OUTPUT_SUFFIXES}:
        target = tmp_path / f"b{suffix}"
        printed = run_cli("enhance", source, target, "--strength", 0, "--method", "gamma_2.2")
        assert target.stat().st_mtime_ns == source.stat().st_mtime_ns
        if suffix == input_suffix:
            assert target.read_bytes() == source.read_bytes()
            continue
        is_reported = label in printed.partition("does not keep ")[2].split(".\n")[0].split(", ")
        assert is_reported == (suffix in unsupported_suffixes)
        assert is_reported or read_item(target.read_bytes(), kind) == expected
        if suffix in (".png", ".tif"):
            assert_array_equal(read_photo(target).colors, read_photo(source).colors)


def test_unchanged_photo_is_copied_even_if_rotated_or_cmyk(tmp_path):
    write_photo(tmp_path / "in" / "rotated.jpg", exif=build_exif(orientation=6))
    save_image(Image.fromarray(PIXELS).convert("CMYK"), tmp_path / "in" / "cmyk.jpg")
    gcart_jax.enhance_files(tmp_path / "in", tmp_path / "out", "gamma_2.2", strength=0)
    for source in (tmp_path / "in").iterdir():
        assert (tmp_path / "out" / source.name).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("name", WRITERS)
def test_training_and_enhancement_decode_identical_pixels(tmp_path, name):
    for class_name in "ab":
        (tmp_path / class_name).mkdir()
        WRITERS[name](tmp_path / class_name / name)
    training_pixels = load_training_split(DataConfig(str(tmp_path))).pixels[0]
    enhancer_input = gcart_jax.enhance(tmp_path / "b" / name, "gamma_2.2", strength=0)
    assert_array_equal(training_pixels, enhancer_input, strict=True)


@pytest.mark.parametrize("name", WRITERS)
def test_output_displays_the_enhanced_image_in_every_color_space(tmp_path, name):
    WRITERS[name](tmp_path / name)
    expected = gcart_jax.enhance(DISPLAYED_PIXELS, "gamma_2.2")
    for output_name in (name.replace(".ppm", ".png"), "other.bmp"):
        target = tmp_path / "out" / output_name
        gcart_jax.enhance_files(tmp_path / name, target, "gamma_2.2")
        assert abs(read_levels(target) - expected).mean() < get_tolerance(name) + 1


def test_colors_outside_the_srgb_gamut_are_preserved(tmp_path):
    pixels = make_dark_photo()
    pixels[:8, :8] = 0, 250, 0
    source = save_image(pixels, tmp_path / "a.png", icc_profile=P3_PROFILE)
    gcart_jax.enhance_files(source, tmp_path / "b.png", "gamma_1.5")
    assert (
        np.asarray(open_image(tmp_path / "b.png"))[0, 0, 0] < 20
    )  # sRGB's green has red 117 in P3.


def test_rgb_profile_is_preserved(tmp_path):
    source = tmp_path / "a.jpg"
    image = pyvips.Image.new_from_array(make_dark_photo(), interpretation="srgb")
    image.icc_transform("p3", input_profile="srgb").write_to_file(source)
    gcart_jax.enhance_files(source, tmp_path / "b.jpg")
    assert (
        open_image(tmp_path / "b.jpg").info["icc_profile"] == open_image(source).info["icc_profile"]
    )


def test_cmyk_is_converted_to_untagged_rgb(tmp_path):
    source = tmp_path / "a.jpg"
    image = pyvips.Image.new_from_array(convert_to_uint8(make_scene()), interpretation="srgb")
    image.icc_transform("cmyk", input_profile="srgb").write_to_file(source, Q=100)
    assert "icc_profile" in open_image(source).info
    gcart_jax.enhance_files(source, tmp_path / "b.jpg", exposure=0.1)
    output = open_image(tmp_path / "b.jpg")
    assert (output.mode, output.info.get("icc_profile")) == ("RGB", None)
    assert abs(np.asarray(output) / 255 - make_scene()).mean() < 0.05


SELECTION = np.uint8(255 * (np.indices((48, 64))[1] < 32))


@pytest.fixture
def tiff_with_extra_channel(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, np.dstack([make_dark_photo(), SELECTION]), photometric="rgb", extrasamples=[0]
    )
    return path


def test_extra_channel_is_copied_to_a_tiff(tiff_with_extra_channel, tmp_path):
    gcart_jax.enhance_files(tiff_with_extra_channel, tmp_path / "b.tif")
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert file.pages[0].extrasamples == (0,)
        assert_array_equal(
            file.asarray(), np.dstack([gcart_jax.enhance(make_dark_photo()), SELECTION])
        )


def test_extra_channel_does_not_become_png_alpha(run_cli, tiff_with_extra_channel, tmp_path):
    printed = run_cli("enhance", tiff_with_extra_channel, tmp_path / "b.png")
    assert "does not keep the extra channels" in printed
    assert open_image(tmp_path / "b.png").mode == "RGB"


def test_motion_photo_video_is_copied(tmp_path):
    video = b"\0\0\0\x10ftypisom" + bytes(range(200))
    packet = build_xmp(f'GCamera:MicroVideoOffset="{len(video)}"')
    source = save_image(make_dark_photo(), tmp_path / "a.jpg", xmp=packet)
    source.write_bytes(source.read_bytes() + video)
    gcart_jax.enhance_files(source, tmp_path / "b.jpg")
    assert (tmp_path / "b.jpg").read_bytes() != source.read_bytes()
    assert (tmp_path / "b.jpg").read_bytes().endswith(b"\xff\xd9" + video)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, orientation):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "A camera"})
    packet = f'<x tiff:Orientation="{orientation}"/>'.encode()
    # Every orientation displays as 48x64, so that all cases share one compilation.
    pixels = make_dark_photo(48, 64) if orientation < 5 else make_dark_photo(64, 48)
    source = save_image(pixels, tmp_path / "a.jpg", exif=exif, xmp=packet, quality=100)
    gcart_jax.enhance_files(source, tmp_path / "b.jpg")
    with Image.open(tmp_path / "b.jpg") as output, Image.open(source) as original:
        assert output.getexif()[0x010F] == "A camera"
        assert output.info["xmp"] == b'<x tiff:Orientation="1"/>'
        expected = gcart_jax.enhance(np.asarray(ImageOps.exif_transpose(original)))
        assert abs(np.asarray(ImageOps.exif_transpose(output), float) - expected).mean() < 3


def test_xmp_orientation_without_exif_is_applied_once(tmp_path):
    pixels = make_dark_photo(64, 48)
    source = save_image(
        pixels, tmp_path / "a.jpg", xmp=build_xmp('tiff:Orientation="6"'), quality=100
    )
    gcart_jax.enhance_files(source, tmp_path / "b.jpg")
    with Image.open(tmp_path / "b.jpg") as output:
        assert b'Orientation="1"' in output.info["xmp"]
        displayed = np.asarray(ImageOps.exif_transpose(output), float)
    assert abs(displayed - gcart_jax.enhance(np.rot90(pixels, -1))).mean() < 4


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_output_permissions_do_not_exceed_the_input_permissions(tmp_path, mode, strength):
    source = save_image(make_dark_photo(), tmp_path / "a.jpg")
    source.chmod(mode)
    gcart_jax.enhance_files(source, tmp_path / "b.jpg", strength=strength)
    assert (tmp_path / "b.jpg").stat().st_mode & 0o777 & ~mode == 0
