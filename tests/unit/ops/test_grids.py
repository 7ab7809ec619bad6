"""Each operation's reference and CPU implementations against NumPy."""

import numpy as np

from gcart_jax.ops.grids import average_pool, interpolate_grids
from tests.helpers.frontend_cases import assert_both_implementations_match


def test_average_pool_gives_cell_means():
    features = np.random.default_rng(0).random((2, 8, 12, 3), np.float32)
    expected = features.reshape(2, 4, 2, 4, 3, 3).mean((2, 4))
    assert_both_implementations_match(expected, lambda array: average_pool(array, 4), features)


def test_interpolate_grids_gives_gaussian_weighted_means():
    def compute_weights(positions, cell_count):
        distances = cell_count * positions[:, None] - np.arange(0.5, cell_count)
        weights = np.exp(-(distances**2) / (2 * 0.65**2))
        return weights / weights.sum(1, keepdims=True)

    grid = np.random.default_rng(0).random((2, 3, 4), np.float32)
    y = np.linspace(0, 1, 5, dtype=np.float32)
    x = np.linspace(0, 1, 7, dtype=np.float32)
    expected = compute_weights(y, 3) @ grid @ compute_weights(x, 4).T
    assert_both_implementations_match(expected[None], interpolate_grids, [grid], (y, x))
