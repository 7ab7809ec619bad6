"""The reader of class directories."""

import numpy as np
import pytest
from PIL import Image

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split, load_training_split
from gcart_jax.errors import DatasetError, GcartError
from tests.helpers.dataset_formats import (
    FORMAT_SPLITS,
    assert_split_equal,
    assert_tiny_splits_load,
    load_both,
    load_train,
)
from tests.helpers.datasets import make_tiny_splits, write_class_directories
from tests.helpers.photos import make_dark_photo, save_image

SPLITS = make_tiny_splits()


def test_hidden_files_and_image_variants_do_not_change_the_split(write_dataset):
    source = write_dataset("directories")
    (source / "test").rename(source / "val")
    class_directory = source / "train" / "bird"
    for name in (".DS_Store", "._0000.png", "Thumbs.db", "notes.txt"):
        (class_directory / name).write_text("not an image")
    (source / "train" / ".ipynb_checkpoints").mkdir()
    (class_directory / "0001.png").rename(class_directory / "0001.PNG")
    Image.open(class_directory / "0002.png").convert("RGBA").save(class_directory / "0002.png")
    upright = Image.open(class_directory / "0003.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(class_directory / "0003.png", exif=exif)
    assert_split_equal(load_train(source), FORMAT_SPLITS["train"])
    assert_split_equal(load_scoring_split(DataConfig(str(source))), FORMAT_SPLITS["test"])


@pytest.mark.parametrize(
    "names",
    [
        ("Training", "Testing"),
        ("seg_train", "seg_test"),
        ("TRAIN", "Val"),
        ("train_images", "test_data"),
        ("trainset", "testset"),
        ("train", "test_set"),
        ("train/train", "test/test"),
    ],
)
def test_alternative_split_directory_names_are_recognized(tmp_path, names):
    save_image(make_dark_photo(), tmp_path / "seg_pred" / "a.png")
    assert_tiny_splits_load(
        write_class_directories(tmp_path, dict(zip(names, SPLITS.values(), strict=True)))
    )


def test_splits_are_found_inside_a_wrapping_directory(tmp_path):
    assert_tiny_splits_load(write_class_directories(tmp_path / "data", SPLITS).parent)


def test_class_names_may_contain_split_words(tmp_path):
    classes = ("bullet_train", "cat", "test_tube")
    for seed, name in enumerate(classes):
        save_image(make_dark_photo(seed=seed), tmp_path / name / "a.png")
    assert load_training_split(DataConfig(str(tmp_path))).classes == classes


def test_split_directories_are_not_read_as_classes(tmp_path):
    for seed, name in enumerate(["train_images/a", "train_images/b", "test_images/a"]):
        save_image(make_dark_photo(seed=seed), tmp_path / f"{name}.png")
    with pytest.raises(GcartError, match="no CSV file beside it has labels"):
        load_both(tmp_path, holdout=1)


def test_every_broken_symlink_is_reported(tmp_path):
    write_class_directories(tmp_path, SPLITS)
    for name in ("train/fox", "train/cat/more", "test/owl"):
        (tmp_path / name).symlink_to("gone")
    with pytest.raises(GcartError, match=r"train/fox.*cat/more.*test/owl"):
        load_both(tmp_path)


@pytest.mark.parametrize("level", [0, 255])
def test_transparent_background_becomes_gray(tmp_path, level):
    image = np.full((4, 4, 4), (level, level, level, 0), np.uint8)
    image[1, :, 3] = 255
    for name in "ab":
        save_image(image, tmp_path / name / "a.png")
    assert load_train(tmp_path).pixels[0, :, 0, 0].tolist() == [128, level, 128, 128]


@pytest.mark.parametrize(
    ("name", "text"),
    [("metadata.jsonl", '{"file_name": "b/1.png", "label": 0}'), ("labels.txt", "b/1.png 0")],
)
def test_unsupported_label_file_is_not_ignored(tmp_path, name, text):
    for index, directory in enumerate("ab"):
        save_image(make_dark_photo(seed=index), tmp_path / directory / f"{index}.png")
    (tmp_path / name).write_text("a\nb")
    assert load_training_split(DataConfig(str(tmp_path))).classes == ("a", "b")
    (tmp_path / name).write_text(text)
    with pytest.raises(DatasetError, match=f"{name} labels its images"):
        load_training_split(DataConfig(str(tmp_path)))
