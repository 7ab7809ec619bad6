"""Validating label values, and encoding them as class indices in a canonical order."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcart_jax.datasets.split import UnlabeledSplitError
from gcart_jax.errors import DatasetError, format_list

_MISSING_LABELS = ("", "nan", "#n/a", "n/a", "<na>", "null", "-1")
_LABEL_SEPARATORS = re.compile(r"[\s,;|]+")
MULTI_LABEL_MESSAGE = "multi-label data is not supported"


def encode_labels(
    values: Sequence[Any], get_name: Callable[[int], str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each value's class index, and the class names in numerical or code point order."""
    check_labels_present(values, get_name)
    if isinstance(values[0], str):
        values = [unicodedata.normalize("NFC", value) for value in values]
    classes = {value: index for index, value in enumerate(sorted(set(values)))}
    return np.array([classes[value] for value in values]), tuple(map(str, classes))


def encode_column(
    values: Sequence[Any], classes: tuple[str, ...], get_name: Callable[[int], str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Validate and encode a typed label column. `classes`, unless empty, names its integers."""
    check_labels_present(values, get_name)
    if classes:
        return np.array(values), classes
    for row, value in enumerate(values):
        if isinstance(value, float) and not value.is_integer():
            raise DatasetError(f"{get_name(row)} has the label {value}, which is a measurement")
    labels, classes = encode_labels(values, get_name)
    check_single_label(classes)
    return labels, classes


def check_labels_present(values: Sequence[Any], get_name: Callable[[int], str]) -> None:
    """Raise `UnlabeledSplitError` if all labels are missing, and `DatasetError` if some are."""
    if set(values) == {-1, 1}:  # Otherwise -1 means that there is no label.
        return
    missing_rows = [row for row, value in enumerate(values) if _is_missing(value)]
    if len(missing_rows) == len(values):
        raise UnlabeledSplitError("its images are unlabeled")
    if missing_rows:
        raise DatasetError(
            f"these rows have no label: {format_list(list(map(get_name, missing_rows)))}"
        )


def check_single_label(classes: Sequence[str]) -> None:
    """Check that no class name is a list of labels.

    Args:
        classes: The distinct values of a label column.

    Raises:
        DatasetError: If a name is a list literal or a list of integers, joins the names of other
            classes, permutes another name, or shares an item of a `|` or `;` list with another.
    """
    known = set(classes)
    words = {name: sorted(_LABEL_SEPARATORS.split(name)) for name in classes}
    items = {name: set(map(str.strip, re.split("[;|]", name))) for name in classes}
    permutation_counts = Counter(map(tuple, words.values()))
    item_counts = Counter(item for name in classes for item in items[name])
    for name in classes:
        parts = re.split(r"[\s,;|/+&]+", name)
        if len(parts) > 1 and (
            known.issuperset(parts)
            or re.fullmatch(r"[\[({].*,.*[\])}]", name)
            or all(map(str.isdecimal, words[name]))
            or permutation_counts[tuple(words[name])] > 1
            or (len(items[name]) > 1 and any(item_counts[item] > 1 for item in items[name]))
        ):
            raise DatasetError(
                f"the label {name!r} lists several classes, but {MULTI_LABEL_MESSAGE}. Assign each "
                "image one label, or join the words with _ to make the combination a class"
            )


def _is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING_LABELS
    return value is None or value == -1 or (isinstance(value, float) and math.isnan(value))
