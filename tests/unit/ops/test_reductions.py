"""Each operation's reference and CPU implementations against NumPy."""

import numpy as np
import pytest

from gcart_jax.ops.reductions import compute_bin_fractions, compute_channel_means
from tests.helpers.frontend_cases import assert_both_implementations_match


@pytest.mark.parametrize("point_count", [35, 96])
def test_channel_means_match_numpy(point_count):
    values = np.random.default_rng(0).random((2, 3, point_count), np.float32)
    expected = values.mean(-1, keepdims=True)
    assert_both_implementations_match(expected, compute_channel_means, values, None)


def test_bin_fractions_match_numpy():
    indices = np.random.default_rng(0).integers(0, 5, (2, 3, 40), np.int32)
    expected = np.eye(5)[indices].mean(2)
    assert_both_implementations_match(
        expected, lambda array: compute_bin_fractions(array, 5, None), indices
    )
