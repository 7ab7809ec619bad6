"""Pairing inputs with their references by name."""

import shutil

import pytest

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.enhancement.datasets.pairs import find_pairs
from gcart_jax.enhancement.datasets.selection import list_training_photos
from gcart_jax.errors import DatasetError
from gcart_jax.image_io.listing import OUTPUT_MARKER_FILE
from tests.helpers.photos import make_dark_photo, save_image, write_pairs


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("Low/low{}.png", "Normal/normal{}.png"),
        ("lq/{}.png", "HQ/{}.jpg"),
        ("train_input/{}.png", "train_target/{}_gt.png"),
        ("low_light/{}.png", "ground_truth/{}.png"),
        ("input/{}.png", "expertC/{}.png"),
        ("images/{}.png", "gt/{}.png"),
        ("low_noisy/{}.png", "high/{}.png"),
        ("{}.png", "{}_gt.png"),
        ("{}_low.png", "{}_normal.png"),
    ],
)
def test_references_are_paired_and_are_never_inputs(tmp_path, low, high):
    pairs = [
        tuple(
            save_image(make_dark_photo(), tmp_path / pattern.format(stem))
            for pattern in (low, high)
        )
        for stem in ("001", "002")
    ]
    assert list(find_pairs(tmp_path).values()) == pairs
    assert list_training_photos(PhotosConfig(str(tmp_path))) == [
        input_path for input_path, _ in pairs
    ]


def test_output_directory_is_not_a_reference(tmp_path):
    write_pairs(tmp_path, ("low", "enhanced"))
    (tmp_path / "enhanced" / OUTPUT_MARKER_FILE).touch()
    assert find_pairs(tmp_path) == {}


def test_two_input_directories_are_ambiguous(tmp_path):
    shutil.copytree(write_pairs(tmp_path) / "low", tmp_path / "dark")
    with pytest.raises(DatasetError, match="several sets of pairs"):
        find_pairs(tmp_path)
