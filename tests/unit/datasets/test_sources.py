"""Errors in loading a run's two splits."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split
from gcart_jax.errors import DatasetError, GcartError
from tests.helpers import datasets
from tests.helpers.dataset_formats import load_both, load_train
from tests.helpers.datasets import make_labeled_images, make_tiny_splits, write_class_directories
from tests.helpers.photos import save_image


def keep_one_class(source):
    for name in ("cat", "dog"):
        shutil.rmtree(source / "train" / name)


def truncate_file(path):
    datasets.corrupt_file(path, "cut")


SHARD = "train-00001-of-00002.parquet"
INVALID_DATASETS = [
    ("directories", shutil.rmtree, "does not exist"),
    ("directories", lambda root: shutil.rmtree(root / "test"), "found no test"),
    (
        "directories",
        lambda root: truncate_file(root / "train/cat/0005.png"),
        "decode train/cat/0005.png",
    ),
    ("directories", lambda root: (root / "train/fox").mkdir(), "fox has no images"),
    ("directories", lambda root: (root / "train/x.png").touch(), "x.png is in no class directory"),
    (
        "directories",
        lambda root: Image.new("L", (5, 4)).save(root / "train/cat/x.png"),
        "x.png is 5x4",
    ),
    ("directories", lambda root: (root / "train/cat/up").symlink_to(".."), "up is a symlink cycle"),
    ("directories", keep_one_class, "one class, 'bird'"),
    ("parquet", lambda root: (root / SHARD).unlink(), "one of 2 shards"),
    ("parquet", lambda root: truncate_file(root / SHARD), SHARD),
    ("binary", lambda root: (root / "data_batch_3.bin").unlink(), "data_batch_3.bin is missing"),
    (
        "binary",
        lambda root: truncate_file(root / "data_batch_2.bin"),
        "data_batch_2.bin is corrupt",
    ),
    ("binary", lambda root: (root / "batches.meta.txt").write_text("a\nb"), "label 2 is outside"),
    ("binary, packed", truncate_file, "archive.tar.gz is corrupt"),
    (
        "binary, packed",
        lambda path: datasets.corrupt_file(path, "flip"),
        "archive.tar.gz is corrupt",
    ),
    ("binary, packed", lambda path: path.write_text("<html>"), "not a CIFAR archive"),
    ("python", lambda root: truncate_file(root / "data_batch_2"), "data_batch_2 is corrupt"),
]


@pytest.mark.parametrize(("format_name", "invalidate", "message"), INVALID_DATASETS)
def test_invalid_dataset_error_names_the_cause(write_dataset, format_name, invalidate, message):
    source = write_dataset(format_name)
    invalidate(source)
    with pytest.raises(GcartError, match=re.escape(message)):
        load_both(source)


@pytest.mark.parametrize("memory_gib", [0.0, 1.0])
def test_every_unreadable_file_of_both_splits_is_reported(tmp_path, memory_gib):
    source = write_class_directories(tmp_path / "data", make_tiny_splits())
    empty_files = ["train/bird/0000.png", "train/dog/0021.png", "test/cat/0004.png"]
    for name in empty_files:
        (source / name).write_bytes(b"")
    with pytest.raises(GcartError) as raised:
        load_both(source, memory_gib=memory_gib)
    assert [name for name in empty_files if name not in str(raised.value)] == []


def test_oversized_image_is_rejected(write_dataset):
    with pytest.raises(DatasetError, match="over 8192 pixels"):
        load_train(write_dataset("directories", {"train": make_labeled_images(3, 0, (1, 8193))}))


@pytest.fixture
def mixed_sizes(tmp_path):
    """A source without splits: a landscape and a portrait image, each bright in its center."""
    landscape = np.zeros((20, 60, 3), np.uint8)
    landscape[:, 15:45] = 200
    save_image(landscape, tmp_path / "a" / "landscape.png")
    save_image(landscape.swapaxes(0, 1)[::2, ::2], tmp_path / "b" / "portrait.png")
    return tmp_path


def test_mixed_sizes_are_resized_and_center_cropped(mixed_sizes):
    assert_array_equal(load_train(mixed_sizes, size=(8, 8)).pixels, 200)


def test_mixed_sizes_require_data_size(mixed_sizes):
    with pytest.raises(DatasetError, match=r"set data\.size"):
        load_train(mixed_sizes)


def test_source_without_splits_requires_a_holdout(mixed_sizes):
    with pytest.raises(DatasetError, match=r"set data\.holdout"):
        load_scoring_split(DataConfig(str(mixed_sizes), size=(8, 8)))
