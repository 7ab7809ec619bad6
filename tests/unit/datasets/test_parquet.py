"""The Parquet reader."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_training_split
from gcart_jax.errors import DatasetError, GcartError
from tests.helpers.dataset_formats import (
    FORMAT_SPLITS,
    assert_tiny_splits_load,
    load_both,
    load_train,
    write_shard,
    write_table,
)
from tests.helpers.datasets import encode_png, make_tiny_splits
from tests.helpers.photos import save_image

SPLITS = make_tiny_splits()


@pytest.mark.parametrize(
    ("labels", "classes"), [([10, 2, 10], ("2", "10")), (["dog", "cat", "dog"], ("cat", "dog"))]
)
def test_labels_without_class_names_are_sorted(tmp_path, labels, classes):
    files = [encode_png(image) for image in FORMAT_SPLITS["train"][0][:3]]
    pq.write_table(pa.table({"image": files, "label": labels}), tmp_path / "train.parquet")
    split = load_train(tmp_path)
    assert (split.classes, split.labels.tolist()) == (classes, [1, 0, 1])


@pytest.mark.parametrize(
    ("image", "label", "message"),
    [({"path": "a.png"}, 0, "name no file"), (b"", -1, "unlabeled"), (b"", None, "unlabeled")],
)
def test_row_without_an_image_or_a_label_is_rejected(tmp_path, image, label, message):
    pq.write_table(pa.table({"image": [image], "label": [label]}), tmp_path / "train.parquet")
    with pytest.raises(DatasetError, match=message):
        load_train(tmp_path)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": ["a", "b", "a b"]}, "multi-label"),
        ({"label": [[0], [1], [0, 1]]}, "multi-label"),
        ({"label": [0.0, 1.0, 0.5]}, "row 2 .* is a measurement"),
        ({"labels": [0, 1, 1], "fine_label": [0, 1, 2]}, "ambiguous column"),
    ],
)
def test_column_without_one_class_per_row_is_rejected(tmp_path, columns, message):
    files = [encode_png(image) for image in FORMAT_SPLITS["train"][0][:3]]
    pq.write_table(pa.table({"image": files, **columns}), tmp_path / "train.parquet")
    with pytest.raises(DatasetError, match=message):
        load_train(tmp_path)


@pytest.mark.parametrize(
    "pattern",
    ["train_test_split/{}.parquet", "train/data_{}.parquet", "{}/0000.parquet", "{}Set.parquet"],
)
def test_shard_is_assigned_to_one_split_by_its_path(tmp_path, pattern):
    for split in SPLITS:
        write_shard(tmp_path / pattern.format(split), split)
    assert_tiny_splits_load(tmp_path)


def test_shard_named_after_two_splits_is_rejected(tmp_path):
    write_shard(tmp_path / "train_test.parquet", "train")
    with pytest.raises(GcartError, match="could be test or train"):
        load_both(tmp_path)


def test_linked_files_are_read_and_invalidate_the_cache(tmp_path):
    for split, (pixels, labels) in SPLITS.items():
        paths = [
            save_image(image, tmp_path / f"images/{split}{index}.png")
            for index, image in enumerate(pixels)
        ]
        cells = [{"bytes": None, "path": str(path.relative_to(tmp_path))} for path in paths]
        write_table(tmp_path / f"{split}.parquet", cells, labels)
    assert_tiny_splits_load(tmp_path)
    save_image(pixels[0] * 0, paths[0])
    assert not load_both(tmp_path)[1].pixels[0].any()


@pytest.mark.parametrize("missing", [np.nan, None, "nan", ""])
def test_every_row_without_a_label_is_reported(tmp_path, missing):
    labels = ["a", "b"] * 11 if isinstance(missing, str) else [0.0, 1.0] * 11
    labels[3] = labels[7] = missing
    write_shard(tmp_path / "train.parquet", "train", labels)
    with pytest.raises(DatasetError, match=r"row 3 of train.parquet, row 7 of"):
        load_training_split(DataConfig(str(tmp_path)))


@pytest.mark.parametrize("missing", [None, -1])
def test_missing_label_in_a_column_with_class_names_is_reported(write_dataset, missing):
    source = write_dataset("parquet")
    shard = source / "train-00000-of-00002.parquet"
    table = pq.read_table(shard)
    labels = pa.array([missing, *table["label"].to_pylist()[1:]])
    pq.write_table(table.set_column(1, "label", labels), shard)
    with pytest.raises(DatasetError, match="no label: row 0 of train-00000"):
        load_train(source)
