"""Which photos an enhancer trains on, in which roles, and which sources are rejected."""

import pytest

from gcart_jax.config.loading import load_config
from gcart_jax.enhancement.datasets.training_set import open_training_photos
from gcart_jax.errors import DatasetError
from gcart_jax.image_io.listing import OUTPUT_MARKER_FILE
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    save_image,
    write_pairs,
)

CONFIGS = ["gcart_photo", "cone", "cone_mit", "lantern", "zero_dce"]


def list_inputs(config_name, source):
    photos = open_training_photos(load_config([config_name], {"data.source": str(source)})).photos
    return [getattr(photo, "source", photo).relative_to(source).as_posix() for photo in photos]


@pytest.mark.parametrize("config_name", CONFIGS)
@pytest.mark.parametrize(
    ("pattern", "splits"),
    [
        ("{split}/{side}", ("train", "test")),
        ("camera/{split}/{side}", ("Training", "val")),
        ("{split}/{side}", ("our485", "eval15")),
        ("{split}_{side}", ("train", "test")),
        ("{side}/{split}", ("train", "test")),
    ],
)
def test_evaluation_split_is_not_trained_on(tmp_path, caplog, config_name, pattern, splits):
    for split in splits:
        sides = [pattern.format(split=split, side=side) for side in ("low", "high")]
        write_pairs(tmp_path, sides, [(24, 24)])
    expected = pattern.format(split=splits[0], side="low") + "/0.png"
    assert list_inputs(config_name, tmp_path) == [expected]
    assert "Not training on the evaluation splits" in caplog.text


def test_guard_skips_evaluation_splits_and_output_directories(tmp_path):
    for directory in ("test", "test_tubes", "enhanced"):
        save_image(convert_to_uint8(make_scene()), tmp_path / directory / "0.png")
    (tmp_path / "enhanced" / OUTPUT_MARKER_FILE).touch()
    assert list_inputs("guard_pixels", tmp_path) == ["test_tubes/0.png"]
    assert list_inputs("guard_pixels", tmp_path / "test") == ["0.png"]


@pytest.mark.parametrize("config_name", ["gcart_photo", "lantern"])
def test_roles_named_by_brightness_must_match_the_pixels(tmp_path, config_name):
    with pytest.raises(DatasetError, match="high_iso, but those references are darker"):
        list_inputs(config_name, write_pairs(tmp_path, ("high_iso", "low_iso")))


@pytest.mark.parametrize("config_name", ["gcart_photo", "lantern"])
def test_explicit_roles_are_used_and_logged_for_brighter_inputs(tmp_path, caplog, config_name):
    overexposed = write_pairs(tmp_path, ("reference", "input"))
    assert list_inputs(config_name, overexposed)[0] == "input/0.png"
    assert f"inputs are in {overexposed / 'input'} and the references in" in caplog.text


def test_reference_of_another_scene_is_rejected(tmp_path):
    save_image(convert_to_uint8(make_scene(seed=7)), write_pairs(tmp_path) / "high" / "0.png")
    with pytest.raises(DatasetError, match=r"1 of 3 pairs show different scenes.*high/0\.png"):
        list_inputs("gcart_photo", tmp_path)


def test_guard_rejects_night_photos(tmp_path):
    with pytest.raises(DatasetError, match="must be well exposed, but 3 of the 3"):
        list_inputs("guard_pixels", write_pairs(tmp_path) / "low")
    with pytest.raises(DatasetError, match="must be well exposed"):
        open_training_photos(load_config(["guard_pixels"], {}), make_dark_photo()[None])
