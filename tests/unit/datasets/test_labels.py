"""Detecting multi-label values."""

import pytest

from gcart_jax.datasets.labels import check_single_label
from gcart_jax.errors import DatasetError


@pytest.mark.parametrize(
    "classes",
    [
        ["rust", "scab", "rust scab"],
        ["rust scab", "scab rust"],
        ["rust", "scab", "rust+scab"],
        ["Drama|War", "Drama|Crime"],
        ["0 5", "16"],
        ["['a', 'b']", "['c']"],
    ],
)
def test_lists_of_labels_are_rejected(classes):
    with pytest.raises(DatasetError, match="multi-label"):
        check_single_label(classes)
