"""The reader of the official CIFAR files."""

import os
import pickle

import pytest
from numpy.testing import assert_array_equal

from gcart_jax.datasets.split import Split
from gcart_jax.errors import GcartError
from gcart_jax.runs.migrations import migrate_data_record
from gcart_jax.runs.run import LabeledDataRecord
from tests.helpers.dataset_formats import (
    FORMAT_SPLITS,
    load_train,
)


def test_class_names_may_contain_spaces(write_dataset):
    source = write_dataset("binary")
    (source / "batches.meta.txt").write_text("song bird\ncat\ndog\n\n")
    assert load_train(source).classes == ("song bird", "cat", "dog")


@pytest.mark.parametrize("source_name", ["cra", "crab"])
@pytest.mark.parametrize("stored_name", ["cra", "crab"])
def test_cifar100_class_26_has_one_name(write_dataset, source_name, stored_name):
    def list_classes(name):
        return [*(f"class{index}" for index in range(25)), "couch", name, "crocodile"]

    pixels = FORMAT_SPLITS["train"][0]
    labels = FORMAT_SPLITS["train"][1] + 25
    source = write_dataset("100, binary", {"train": (pixels, labels)})
    (source / "fine_label_names.txt").write_text("\n".join(list_classes(source_name)))
    entries = {
        "classes": list_classes(stored_name),
        "image_size": [32, 32],
        "training_count": len(labels),
        "training_fingerprint": "",
        "scoring_fingerprint": "",
    }
    record = migrate_data_record(entries, LabeledDataRecord)
    split = load_train(source).align_to_model(record.classes, record.image_size)
    assert list(split.classes) == record.classes == list_classes("crab")
    assert_array_equal(split.labels, labels)
    # A stored run resumes only if the fingerprint is that of the uncorrected names.
    assert split.fingerprint == Split("", pixels, labels, (*list_classes(source_name),)).fingerprint


def test_pickled_code_is_not_executed(write_dataset, tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    source = write_dataset("python")
    (source / "data_batch_1").write_bytes(pickle.dumps({"data": DirectoryCreator()}))
    with pytest.raises(GcartError, match=r"disallowed global \w+\.mkdir"):
        load_train(source)
    assert not (tmp_path / "created").exists()
