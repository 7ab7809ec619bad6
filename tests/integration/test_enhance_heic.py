"""`gcart enhance` copies an unchanged HEIC photo, and writes a changed one as JPEG."""

import numpy as np
import pytest
import pyvips
from numpy.testing import assert_allclose
from PIL import ExifTags, Image

import gcart_jax
from gcart_jax.errors import OutputConflictError
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    read_inodes,
    save_heic,
    save_image,
)


def list_outputs(directory):
    return sorted(path.name for path in directory.glob("[!.]*"))


@pytest.fixture
def source(tmp_path):
    return save_heic(make_dark_photo(), tmp_path / "in" / "a.HEIC")


def test_output_is_an_upright_jpeg_with_the_profile_and_exif(run_cli, tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Model: "A phone"})
    profile = pyvips.Image.profile_load("p3")
    source = save_heic(
        make_dark_photo(), tmp_path / "a.heic", exif=exif.tobytes(), icc_profile=profile
    )
    assert "JPEG" in run_cli("enhance", source, tmp_path / "b.heic", "--method", "gamma_2.2")
    result = open_image(tmp_path / "b.jpg")
    assert (result.size, result.info["icc_profile"]) == ((48, 64), profile)
    assert result.getexif()[ExifTags.Base.Model] == "A phone"
    assert result.getexif().get(ExifTags.Base.Orientation, 1) == 1


def test_heic_and_jpeg_with_one_stem_get_distinct_outputs(source, tmp_path):
    save_image(make_dark_photo(), source.with_name("a.jpg"))
    gcart_jax.enhance_files(source.parent, tmp_path / "out")
    assert list_outputs(tmp_path / "out") == ["a.HEIC.jpg", "a.jpg"]


def test_output_beside_the_input_does_not_replace_a_jpeg_with_its_stem(source):
    jpeg_path = save_image(make_dark_photo(), source.with_name("a.jpg"))
    gcart_jax.enhance_files(source, source.parent, overwrite=True)
    assert np.mean(open_image(jpeg_path)) < 20 < np.mean(open_image(source.with_name("a.HEIC.jpg")))


def test_jpeg_added_later_conflicts_with_the_heic_output(source, tmp_path):
    gcart_jax.enhance_files(source.parent, tmp_path / "out")
    save_image(make_dark_photo(seed=1), source.with_name("a.jpg"))
    with pytest.raises(OutputConflictError, match=r"a\.jpg was made from another input"):
        gcart_jax.enhance_files(source.parent, tmp_path / "out")
    gcart_jax.enhance_files(source.parent, tmp_path / "out", overwrite=True)
    assert list_outputs(tmp_path / "out") == ["a.HEIC.jpg", "a.jpg"]


def test_copy_of_unchanged_heic_replaces_an_earlier_jpeg(run_cli, source, tmp_path):
    output_directory = tmp_path / "out"
    gcart_jax.enhance_files(source.parent, output_directory)
    with pytest.raises(OutputConflictError, match="--overwrite"):
        gcart_jax.enhance_files(source.parent, output_directory, strength=0)
    assert "JPEG" not in run_cli(
        "enhance", source.parent, output_directory, "--strength", 0, "--overwrite"
    )
    assert list_outputs(output_directory) == ["a.HEIC"]
    assert (output_directory / "a.HEIC").read_bytes() == source.read_bytes()


def test_copy_of_unchanged_heic_is_reused_only_with_the_same_arguments(source, tmp_path):
    output_directory = tmp_path / "out"
    gcart_jax.enhance_files(source.parent, output_directory, strength=0)
    inodes = read_inodes(output_directory)
    gcart_jax.enhance_files(source.parent, output_directory, strength=0)
    assert read_inodes(output_directory) == inodes
    with pytest.raises(OutputConflictError, match="--overwrite"):
        gcart_jax.enhance_files(source.parent, output_directory)


def test_unchanged_heic_is_converted_for_a_jpeg_target(source, tmp_path):
    gcart_jax.enhance_files(source, tmp_path / "b.jpg", strength=0)
    with Image.open(tmp_path / "b.jpg") as output:
        assert output.format == "JPEG"


def test_other_images_of_a_burst_are_reported(run_cli, tmp_path):
    source = save_heic(
        make_dark_photo(),
        tmp_path / "a.heic",
        other_images=[make_dark_photo(seed=1), make_dark_photo(seed=2)],
    )
    assert "does not keep 2 other images." in run_cli("enhance", source, tmp_path / "b.jpg")


def test_load_dataset_reads_heic(tmp_path):
    pixels = convert_to_uint8(make_scene())
    save_heic(pixels, tmp_path / "dataset" / "cat" / "a.heic")
    assert_allclose(gcart_jax.load_dataset(tmp_path / "dataset").images[0], pixels, atol=1)
