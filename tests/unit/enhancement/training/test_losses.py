"""The no-reference losses, against hand-computed values."""

import jax
import numpy as np
import pytest

from gcart_jax.enhancement.training import losses

TINTED = np.tile(np.float32([0.1, 0.2, 0.6]).reshape(1, 3, 1, 1), (1, 1, 16, 32))
MASK = np.ones((1, 1, 16, 32), np.float32)


def test_exposure_loss_is_squared_distance_of_gray_from_level():
    assert jax.jit(losses.compute_exposure_loss)(TINTED, MASK, 0.6) == pytest.approx(0.09, abs=1e-5)


def test_color_loss_sums_squared_channel_differences():
    expected = 0.01 + 0.16 + 0.25
    assert jax.jit(losses.compute_color_loss)(TINTED, MASK) == pytest.approx(expected, abs=1e-5)


def test_spatial_loss_counts_each_changed_edge_twice():
    enhanced = TINTED.copy()
    enhanced[..., 4:8, 4:8] += 0.5  # One inner cell out of 32, which has four edges.
    actual = jax.jit(losses.compute_spatial_loss)(TINTED, enhanced, MASK)
    assert actual == pytest.approx(8 * 0.25 / 32, abs=1e-5)


def test_total_variation_sums_over_maps():
    stripes = np.zeros((1, 4, 4, 24), np.float32)
    stripes[:, ::2] = 0.5
    assert jax.jit(losses.compute_total_variation)(stripes) == pytest.approx(2 * 24 * 0.25)
