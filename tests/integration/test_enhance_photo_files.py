"""`gcart enhance` on photo files and directories."""

from dataclasses import replace

import numpy as np
import pytest
import pyvips
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gcart_jax
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.enhancement.file_plan import plan_files
from gcart_jax.enhancement.file_settings import FileSettings
from gcart_jax.enhancement.files import FileEnhancer
from gcart_jax.enhancement.postprocess import Postprocess
from gcart_jax.errors import GcartError, OutputConflictError
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.listing import OUTPUT_MARKER_FILE
from tests.helpers.color_spaces import DISPLAYED_PIXELS, write_raw_tiff
from tests.helpers.datasets import corrupt_file
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_16_bit_image,
    save_heic,
    save_image,
)


@pytest.fixture
def enhance_file(tmp_path):
    """Enhance one file into the directory `out`, and return the output path."""

    def run_enhance(source, name=None, **arguments):
        target = tmp_path / "out" / (name or source.name)
        gcart_jax.enhance_files(source, target, **arguments)
        return target

    return run_enhance


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".tif", ".webp", ".avif", ".gif", ".bmp"])
def test_output_has_the_input_format_and_the_enhanced_pixels(run_cli, tmp_path, suffix):
    source = save_image(make_dark_photo(), tmp_path / f"a photo [é]{suffix}")
    target = tmp_path / "out" / source.name
    run_cli("enhance", source, target)
    with Image.open(target) as output, Image.open(source) as original:
        assert output.format == original.format
        expected = gcart_jax.enhance(np.asarray(original.convert("RGB")))
        assert abs(np.asarray(output.convert("RGB"), float) - expected).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_values_stay_distinct(enhance_file, tmp_path, suffix):
    pixels = np.full((48, 64, 3), 100, np.uint16)
    pixels[:, 32:] = 200
    source = save_16_bit_image(pixels, tmp_path / f"a{suffix}")
    output = read_photo(enhance_file(source, method="lantern")).to_srgb()
    assert output.dtype == np.uint16
    assert output[10, -1, 0] > 1.5 * output[10, 0, 0] > 1000


def test_16_bit_gray_output_keeps_its_depth_and_channel_count(enhance_file, tmp_path):
    source = save_16_bit_image(np.full((48, 64), 32768, np.uint16), tmp_path / "a.png")
    output = read_photo(enhance_file(source, method="gamma_2.2"))
    assert output.colors.shape == (48, 64, 1)
    assert_allclose(output.colors / 65535, 0.5 ** (1 / 2.2), atol=1e-4)


def test_16_bit_gray_is_rescaled_for_a_jpeg(enhance_file, tmp_path):
    source = save_16_bit_image(np.full((48, 64), 32768, np.uint16), tmp_path / "a.png")
    assert_array_equal(open_image(enhance_file(source, "a.jpg")), 128)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
def test_output_keeps_the_mode_and_alpha(enhance_file, tmp_path, mode):
    image = Image.fromarray(make_dark_photo()).convert(mode)
    alpha = Image.fromarray(make_dark_photo(seed=1)[..., 0] * 8)
    if "A" in mode:
        image.putalpha(alpha)
    output = open_image(enhance_file(save_image(image, tmp_path / "a.png"), method="lantern"))
    assert output.mode == mode.replace("P", "RGB")
    assert np.asarray(output.convert("L")).mean() > 60
    if "A" in mode:
        assert_array_equal(output.getchannel("A"), alpha)


def test_corrupt_file_does_not_stop_the_rest_of_a_directory(run_cli_expect_error, tmp_path):
    input_directory = tmp_path / "in"
    for name in ("a", "z"):
        save_image(make_dark_photo(), input_directory / name / "a.png")
    corrupt_file(
        save_image(make_dark_photo(), input_directory / "truncated.jpg", quality=100), "cut"
    )
    for name in (".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt"):
        (input_directory / name).write_text("not a photo")
    assert "truncated.jpg" in run_cli_expect_error("enhance", input_directory, tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["a", "z"]


@pytest.mark.parametrize("method", ["lantern", "cone", "he"])
def test_transparent_pixels_are_ignored_and_unchanged(enhance_file, tmp_path, method):
    pixels = np.dstack([make_dark_photo(), np.full((48, 64), 255, np.uint8)])
    pixels[:, 40:] = 250, 250, 250, 0
    output = np.asarray(
        open_image(enhance_file(save_image(pixels, tmp_path / "a.png"), method=method))
    )
    expected = gcart_jax.enhance(pixels[:, :40, :3], method).astype(int)
    assert_allclose(output[:, :40, :3], expected, atol=2)
    assert_array_equal(output[:, 40:], pixels[:, 40:])


@pytest.mark.parametrize("padding", [((11, 11), (0, 0)), ((0, 0), (40, 41))])
@pytest.mark.parametrize(
    "picture", [convert_to_uint8(0.8 * make_scene()), make_dark_photo()], ids=["bright", "dark"]
)
def test_black_bars_are_ignored_and_unchanged(padding, picture):
    def add_bars(pixels):
        return np.pad(pixels, (*padding, (0, 0)))

    actual = gcart_jax.enhance(add_bars(picture)).astype(int)
    assert abs(actual - add_bars(gcart_jax.enhance(picture))).max() <= 1


def test_small_bright_rectangle_is_not_detected_as_letterboxed():
    pixels = np.full((48, 64, 3), 2, np.uint8)
    pixels[20:30, 20:30] = 200
    assert gcart_jax.enhance(pixels, "gamma_2.2")[0, 0].min() > 2


def test_unchanged_jpeg_is_not_reencoded(enhance_file, tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "a.jpg")
    assert enhance_file(source, strength=0).read_bytes() == source.read_bytes()


def test_compare_writes_the_input_beside_the_result(run_cli, tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    run_cli("enhance", source, tmp_path / "b.png", "--compare")
    comparison = np.asarray(open_image(tmp_path / "b.png"))
    assert_array_equal(comparison[:, :64], make_dark_photo())
    assert_array_equal(comparison[:, -64:], gcart_jax.enhance(source))


def test_unrecorded_file_in_the_output_directory_requires_overwrite(tmp_path):
    for name in ("a.png", "b.png"):
        save_image(make_dark_photo(), tmp_path / "in" / name)
    target = tmp_path / "out" / "a.png"
    target.parent.mkdir()
    target.write_text("user data")
    with pytest.raises(OutputConflictError, match="--overwrite"):
        gcart_jax.enhance_files(tmp_path / "in", target.parent)
    assert [path.read_text() for path in target.parent.iterdir()] == ["user data"]
    gcart_jax.enhance_files(tmp_path / "in", target.parent, overwrite=True)
    assert_array_equal(open_image(target), gcart_jax.enhance(make_dark_photo()))


def test_output_directory_inside_the_input_is_not_read_as_input(tmp_path):
    save_image(make_dark_photo(), tmp_path / "a.png")
    for _ in range(2):
        gcart_jax.enhance_files(tmp_path, tmp_path / "first", overwrite=True)
    assert len(list(tmp_path.rglob("*.png"))) == 2
    gcart_jax.enhance_files(tmp_path, tmp_path / "second")
    assert len(list(tmp_path.rglob("*.png"))) == 3


@pytest.mark.parametrize(
    ("source", "target", "is_marked"),
    [
        ("data/cat", "data/cat/bright", True),
        ("data/cat", "data/cat_bright", True),
        ("data/cat/a.png", "data/cat/bright", True),
        ("data/cat/a.png", "data/cat", False),
        ("data/cat", "data/dog", False),
        ("data/cat", "enhanced/cat", False),
        ("data/cat", "enhanced/train", False),
        ("data/cat", "other/classes/bright", True),
    ],
)
def test_new_output_directory_is_marked(tmp_path, source, target, is_marked):
    save_heic(make_dark_photo(), tmp_path / "data" / "cat" / "a.png")
    save_image(make_dark_photo(), tmp_path / "data" / "dog" / "b.png")
    if target == "data/cat":
        source = (tmp_path / source).rename(tmp_path / "data" / "cat" / "a.heic")
    gcart_jax.enhance_files(tmp_path / source, tmp_path / target)
    assert (tmp_path / target / OUTPUT_MARKER_FILE).exists() == is_marked


def test_sensor_bit_depth_does_not_rescale_an_8_bit_photo_with_a_profile(tmp_path):
    source = save_image(
        4 * make_dark_photo(), tmp_path / "a.png", icc_profile=pyvips.Image.profile_load("p3")
    )
    enhancer = gcart_jax.load_enhancer("gamma_2.2")
    for name, depth in {"b.png": None, "c.png": BitDepth(12)}.items():
        plan = plan_files(source, tmp_path / name, False, False, None)
        settings = FileSettings(replace(enhancer, bit_depth=depth), Postprocess())
        FileEnhancer(plan, settings).enhance_all()
    assert_allclose(
        open_image(tmp_path / "c.png"), np.int16(open_image(tmp_path / "b.png")), atol=1
    )


def test_trailing_separator_makes_the_output_a_directory(run_cli, tmp_path):
    run_cli(
        "enhance", save_image(make_dark_photo(), tmp_path / "in" / "a.png"), f"{tmp_path}/take.2/"
    )
    assert open_image(tmp_path / "take.2" / "a.png").size == (64, 48)


@pytest.mark.parametrize("name", ["animation.gif", "animation.png", "pages.tif"])
def test_file_with_several_frames_is_rejected(enhance_file, tmp_path, name):
    second_frame = Image.fromarray(make_dark_photo(seed=1))
    source = save_image(
        make_dark_photo(), tmp_path / name, save_all=True, append_images=[second_frame]
    )
    with pytest.raises(GcartError, match="several frames"):
        enhance_file(source)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("alpha", "name"), [(0, "a.jpg"), (9, "a.gif")])
def test_format_that_cannot_store_the_alpha_is_rejected(enhance_file, tmp_path, alpha, name):
    source = save_image(np.full((48, 64, 4), alpha, np.uint8), tmp_path / "a.png")
    with pytest.raises(GcartError, match="transparency"):
        enhance_file(source, name)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("method", "pattern"),
    [("gcart_lut", "(?i)train"), ("lanturn", "lantern")],
    ids=["untrained", "misspelled"],
)
def test_unusable_method_is_rejected(enhance_file, tmp_path, method, pattern):
    with pytest.raises(GcartError, match=pattern):
        enhance_file(save_image(make_dark_photo(), tmp_path / "a.png"), method=method)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def raw_path(tmp_path):
    return write_raw_tiff(tmp_path / "data" / "a" / "photo.NEF")


def test_enhance_rejects_a_raw_file(enhance_file, raw_path, tmp_path):
    with pytest.raises(GcartError, match="camera raw"):
        enhance_file(raw_path, strength=0)
    assert not (tmp_path / "out").exists()


def test_predict_rejects_a_raw_file(run_cli_expect_error, raw_path, finished_run):
    assert "camera raw" in run_cli_expect_error("predict", raw_path, "--run", finished_run)


def test_load_dataset_rejects_a_raw_file(raw_path, tmp_path):
    save_image(DISPLAYED_PIXELS[::4, ::4], tmp_path / "data" / "b" / "photo.png")
    with pytest.raises(GcartError, match=r"photo\.NEF: camera raw"):
        gcart_jax.load_dataset(tmp_path / "data")
