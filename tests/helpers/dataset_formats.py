"""Writers for each dataset format, and assertions on the splits that are loaded from them."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.testing import assert_array_equal

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_splits, load_training_split
from tests.helpers import datasets
from tests.helpers.datasets import (
    CLASSES,
    encode_png,
    make_labeled_images,
    make_tiny_splits,
    pack_archive,
)
from tests.helpers.photos import save_16_bit_image

_TINY_SPLITS = make_tiny_splits()
FORMAT_SPLITS = {"train": make_labeled_images(15, 0), "test": make_labeled_images(6, 1)}


FORMAT_WRITERS = {
    "directories": datasets.write_class_directories,
    "parquet": datasets.write_parquet,
    "parquet in data/": lambda root, splits: (
        datasets.write_parquet(root / "data", splits, "image").parent
    ),
    "binary": datasets.write_cifar_binary,
    "binary's parent": lambda root, splits: datasets.write_cifar_binary(root, splits).parent,
    "binary, packed": lambda root, splits: pack_archive(datasets.write_cifar_binary(root, splits)),
    "python": datasets.write_cifar_python,
    "python, packed": lambda root, splits: pack_archive(datasets.write_cifar_python(root, splits)),
    "100, binary": datasets.write_cifar100_binary,
    "100, binary, packed": lambda root, splits: pack_archive(
        datasets.write_cifar100_binary(root, splits)
    ),
    "100, python, packed": lambda root, splits: pack_archive(
        datasets.write_cifar100_python(root, splits)
    ),
    "100, python's parent": lambda root, splits: (
        datasets.write_cifar100_python(root, splits).parent
    ),
    "python 3": lambda root, splits: datasets.write_cifar_python(root, splits, pickle.Pickler),
    "protocol 5": lambda root, splits: datasets.write_cifar_python(root, splits, pickle.Pickler, 5),
}


def load_train(source, **options):
    return load_training_split(DataConfig(str(source), **options))


def load_both(source, **options):
    return load_splits(DataConfig(str(source), **options))


def assert_split_equal(split, expected):
    assert_array_equal(split.pixels, expected[0])
    assert_array_equal(split.labels, expected[1])
    assert split.classes == CLASSES


def assert_tiny_splits_load(source):
    for split, (pixels, labels) in zip(load_both(source), _TINY_SPLITS.values(), strict=True):
        assert_array_equal(split.pixels, pixels)
        assert_array_equal(split.labels, labels)


def write_table(path, images, labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": images, "label": labels}), path)


def write_shard(path, split, labels=None):
    write_table(
        path,
        list(map(encode_png, _TINY_SPLITS[split][0])),
        _TINY_SPLITS[split][1] if labels is None else labels,
    )


def write_16_bit_dataset(root, factor):
    for split, (pixels, labels) in _TINY_SPLITS.items():
        for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
            scaled = np.rint(image * float(factor)).astype(np.uint16)
            save_16_bit_image(scaled, root / split / CLASSES[label] / f"{index:04}.png")
    return root
