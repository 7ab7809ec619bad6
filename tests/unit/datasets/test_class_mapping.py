"""Mapping a dataset's classes to a model's outputs."""

import shutil

import numpy as np
import pytest

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.class_mapping import match_classes
from gcart_jax.datasets.class_names import parse_class_names
from gcart_jax.datasets.sources import load_scoring_split
from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError
from tests.helpers.datasets import CLASSES

NAMES = parse_class_names(
    ["n00000001 crane, bird", "n00000002 crane", "n00000003 Tabby cat, tabby"]
)


REMEDY = "pass --classes"


@pytest.mark.parametrize(
    ("classes", "outputs"),
    [(["tabby_cat", "Bird"], [2, 0]), (["n00000002", "n00000001_x"], [1, 0]), (["2", "0"], [2, 0])],
)
def test_classes_match_by_name_wordnet_id_or_number(classes, outputs):
    assert match_classes(classes, NAMES, 3, REMEDY) == outputs


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["crane"], "could be"),
        (["cat"], "no output"),
        (["tabby", "1"], "no output"),
        (["tabby", "n00000003"], "same"),
    ],
)
def test_ambiguous_or_missing_name_is_rejected(classes, message):
    with pytest.raises(DatasetError, match=message):
        match_classes(classes, NAMES, 3, REMEDY)


@pytest.mark.parametrize(
    "classes",
    [["Apple", "Elder", "damson"], ["c1", "c10", "c2"], ["0", "10", "2"], ["AB", "A_b"]],
)
def test_unnamed_outputs_are_rejected_if_usual_orders_differ(classes):
    with pytest.raises(DatasetError, match=f"Ambiguous class order.*{REMEDY}"):
        match_classes(classes, None, len(classes), REMEDY)


@pytest.mark.parametrize(
    "classes",
    [["Apple", "berry", "cherry"], ["c01", "c02", "c10"], ["1", "2", "10"], ["dog", "Cat", "ant"]],
    ids=["mixed case", "zero-padded", "numeric labels", "stated by the source"],
)
def test_unnamed_outputs_follow_an_unambiguous_order(classes):
    assert match_classes(classes, None, 3, REMEDY) == [0, 1, 2]


@pytest.fixture
def split_without_birds(write_dataset):
    source = write_dataset("directories")
    shutil.rmtree(source / "test" / "bird")
    return load_scoring_split(DataConfig(str(source)))


def test_labels_are_remapped_by_name_if_the_split_lacks_a_class(split_without_birds):
    assert split_without_birds.align_to_model(CLASSES, (32, 32)).labels.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("classes", [["bird", "cat"], ["cat", "Dog"]])
def test_class_without_an_output_of_exactly_its_name_is_rejected(split_without_birds, classes):
    with pytest.raises(DatasetError, match="no output named 'dog'"):
        split_without_birds.align_to_model(classes, (32, 32))


def test_class_without_images_needs_no_output():
    split = Split("test", np.zeros((2, 1, 1, 3), np.uint8), np.array([2, 0]), CLASSES)
    assert split.align_to_model(["dog", "bird"], (1, 1)).labels.tolist() == [0, 1]


def test_numbered_classes_are_not_remapped_to_named_outputs():
    split = Split("test", np.zeros((2, 1, 1, 3), np.uint8), np.arange(2), ("0", "1"))
    with pytest.raises(DatasetError, match="no output named '0', '1'"):
        split.align_to_model(CLASSES, (1, 1))
