"""Stratified limits and holdouts."""

import numpy as np
import pytest

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split, load_training_split
from gcart_jax.datasets.split import Split
from gcart_jax.datasets.subsets import partition_split
from gcart_jax.errors import ConfigError
from tests.helpers.dataset_formats import FORMAT_SPLITS, load_both, load_train, write_shard
from tests.helpers.datasets import CLASSES


def test_limit_keeps_every_class_of_a_sorted_source(write_dataset):
    split = load_train(write_dataset("directories"), train_limit=6)
    assert np.bincount(split.labels).tolist() == [2, 2, 2]


def test_limit_keeps_proportions_and_rare_classes():
    labels = np.repeat([0, 1, 2], [60, 30, 1])
    split = Split("train", np.zeros((91, 1, 1, 3), np.uint8), labels, CLASSES)
    assert np.bincount(split.take_subset(10).labels).tolist() == [6, 3, 1]


def test_holdout_and_training_split_partition_the_source(write_dataset):
    config = DataConfig(str(write_dataset("parquet")), holdout=6)
    training = load_training_split(config)
    holdout = load_scoring_split(config)
    assert np.bincount(holdout.labels).tolist() == [2, 2, 2]
    all_images = [image.tobytes() for image in (*training.pixels, *holdout.pixels)]
    assert sorted(all_images) == sorted(image.tobytes() for image in FORMAT_SPLITS["train"][0])


@pytest.mark.parametrize(("key", "value"), [("train_limit", 2), ("holdout", 15)])
def test_impossible_subset_size_is_rejected(write_dataset, key, value):
    with pytest.raises(ConfigError, match=f"data.{key} must be"):
        load_train(write_dataset("binary"), **{key: value})


def test_holdout_duplicates_are_removed_from_training(tmp_path):
    for name in ("train-a", "train-b"):
        write_shard(tmp_path / f"{name}.parquet", "train")
    training, holdout = load_both(tmp_path, holdout=6)
    assert (len(training), len(holdout)) == (32, 6)
    holdout_images = {image.tobytes() for image in holdout.pixels}
    assert holdout_images.isdisjoint(image.tobytes() for image in training.pixels)


@pytest.mark.parametrize("count", [500, 2500])
def test_small_subset_is_spread_evenly_over_the_classes(count):
    labels = np.arange(1000).repeat(3)
    split = Split(
        "train", np.zeros((3000, 1, 1, 3), np.uint8), labels, tuple(map(str, range(1000)))
    )
    subset = min(partition_split(split, count), key=len)
    assert np.bincount(subset.labels // 100).tolist() == [50] * 10
