"""Every supported format is detected and gives the same split."""

import pytest

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split, load_training_split
from gcart_jax.errors import DatasetError
from tests.helpers.dataset_formats import (
    FORMAT_SPLITS,
    FORMAT_WRITERS,
    assert_split_equal,
    load_train,
)
from tests.helpers.datasets import encode_png
from tests.helpers.photos import save_image


@pytest.mark.parametrize("format_name", FORMAT_WRITERS)
def test_every_format_loads_the_same_split(write_dataset, format_name):
    config = DataConfig(str(write_dataset(format_name)))
    for _ in ("decoded", "cached"):
        assert_split_equal(load_training_split(config), FORMAT_SPLITS["train"])
        assert_split_equal(load_scoring_split(config), FORMAT_SPLITS["test"])


def test_parquet_and_csv_labels_together_are_ambiguous(write_dataset):
    source = write_dataset("parquet")
    (source / "0.png").write_bytes(encode_png(FORMAT_SPLITS["train"][0][0]))
    (source / "train.csv").write_text("file,label\n0.png,cat")
    with pytest.raises(DatasetError, match=r"and train\.csv have labels"):
        load_train(source)


@pytest.mark.parametrize("directory", ["train", "wrapper/inner/train"])
def test_nested_csv_labels_beside_parquet_are_ambiguous(write_dataset, directory):
    source = write_dataset("parquet")
    save_image(FORMAT_SPLITS["train"][0][0], source / directory / "0.png")
    (source / directory / "metadata.csv").write_text("file,label\n0.png,cat")
    with pytest.raises(DatasetError, match=r"and metadata\.csv have labels"):
        load_train(source)
