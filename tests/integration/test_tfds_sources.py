"""`tfds:NAME` and prepared TFDS directories, on datasets that the tests build."""

import json
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split, load_training_split
from gcart_jax.errors import GcartError
from gcart_jax.reports.accuracy import format_source
from tests.helpers.datasets import CLASSES, corrupt_file, make_tiny_splits
from tests.helpers.tfds_datasets import convert_to_tfrecord, define_builder, prepare_directory

SPLITS = make_tiny_splits()


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


@pytest.fixture
def name(request):
    """A builder's name that is unique to the test, since TFDS's registry is global."""
    return f"gcart_test_{abs(hash(request.node.nodeid))}"


def read_order(builder, split):
    return [example["index"] for example in builder.as_data_source(split)]


@pytest.mark.parametrize("file_format", ["array_record", "parquet", "tfrecord"])
def test_directory_gives_images_in_tfds_order(data_directory, name, file_format):
    classes = ("zebra", "ant", "mole")
    written_format = file_format.replace("tfrecord", "array_record")
    builder = prepare_directory(data_directory, name, SPLITS, written_format, classes=classes)
    orders = {split: read_order(builder, split) for split in SPLITS}
    if file_format == "tfrecord":
        convert_to_tfrecord(builder)
    for split, (pixels, labels) in SPLITS.items():
        dataset = gcart_jax.load_dataset(builder.data_dir, split)
        assert_array_equal(dataset.images, pixels[orders[split]])
        assert_array_equal(dataset.labels, labels[orders[split]])
        assert dataset.classes == list(classes)


def test_name_is_prepared_once_and_trains(run_cli, tiny_config, name, tmp_path):
    calls = []
    define_builder(name, SPLITS, on_generate=lambda: calls.append(None))
    run = tmp_path / "run"
    run_cli("train", "--config", tiny_config, "--data.source", f"tfds:{name}", "--out", run)
    flags = ["--data.source", f"tfds:{name}:1.0.0", "--out", tmp_path / "result.json"]
    run_cli("eval", "--run", run, "--suite=clean", *flags)
    assert len(calls) == len(SPLITS)
    assert gcart_jax.load(run).run.config.data.source == f"tfds:{name}"
    assert gcart_jax.load(run).classes == list(CLASSES)
    assert json.loads((tmp_path / "result.json").read_text())["count"] == 9


def test_streamed_split_equals_the_split_in_memory(data_directory, name):
    source = prepare_directory(data_directory, name, SPLITS).data_dir
    streamed = load_training_split(DataConfig(source, memory_gib=0))
    assert not isinstance(streamed.pixels, np.ndarray)
    assert streamed.fingerprint == load_training_split(DataConfig(source)).fingerprint


def test_unlabeled_test_split_falls_back_to_validation(data_directory, name):
    pixels, labels = SPLITS["test"]
    splits = {"val": (pixels[:4], labels[:4]), "test": (pixels, np.full_like(labels, -1))}
    prepare_directory(data_directory, name, splits)
    split = load_scoring_split(DataConfig(str(data_directory / name)))
    assert (split.name, len(split)) == ("validation", 4)


def test_missing_split_lists_the_splits(data_directory, name):
    prepare_directory(data_directory, name, {"train": SPLITS["train"]})
    with pytest.raises(GcartError, match=r"its splits are train.*data\.holdout"):
        load_scoring_split(DataConfig(f"tfds:{name}"))


def test_supervised_keys_select_among_labels(data_directory, name):
    extra_features = {"label": tfds.features.ClassLabel(names=["coarse"])}
    prepare_directory(data_directory, name, SPLITS, extra_features=extra_features)
    assert gcart_jax.load_dataset(f"tfds:{name}").classes == list(CLASSES)


def test_dataset_without_labels_is_rejected_before_it_is_generated(name):
    extra_features = {"species": tfds.features.Scalar(np.int64)}
    define_builder(name, SPLITS, extra_features=extra_features, on_generate=pytest.fail)
    with pytest.raises(GcartError, match="needs one ClassLabel feature, and it has none"):
        gcart_jax.load_dataset(f"tfds:{name}")


def test_builder_that_needs_tensorflow_says_so(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    lazy_tensorflow = tfds.core.utils.lazy_imports_utils.tensorflow
    define_builder(name, SPLITS, on_generate=lambda: lazy_tensorflow.io.gfile)
    with pytest.raises(GcartError, match=f"tfds:{name}: its builder needs TensorFlow"):
        gcart_jax.load_dataset(f"tfds:{name}")


def test_unknown_name_suggests_the_closest(name):
    define_builder(name, SPLITS)
    with pytest.raises(GcartError, match=f"no such builder.*closest name is {name}"):
        gcart_jax.load_dataset(f"tfds:{name}x")


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_truncated_shard_is_rejected(data_directory, name, file_format):
    builder = prepare_directory(data_directory, name, SPLITS)
    if file_format == "tfrecord":
        convert_to_tfrecord(builder)
    (shard,) = data_directory.rglob("*-train.*")
    corrupt_file(shard, "cut")
    with pytest.raises(GcartError, match="Cannot read the train split"):
        gcart_jax.load_dataset(builder.data_dir)


@pytest.mark.parametrize(
    ("source", "expected"),
    [("tfds:emnist/digits", "tfds:emnist/digits"), ("/home/me/beans/0.1.0", "beans/0.1.0")],
)
def test_reports_name_the_dataset(source, expected):
    assert format_source(source) == expected
