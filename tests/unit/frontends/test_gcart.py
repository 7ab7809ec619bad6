import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcart_jax.config.frontends import GCARTConfig
from gcart_jax.frontends.gcart import SoftHistogram
from tests.helpers.frontend_cases import (
    RANDOM_IMAGES,
    create_random_variables,
    run_both_implementations,
)


@pytest.mark.parametrize(("bins", "bandwidth"), [(16, 0.01), (8, 0.3), (64, 2.5e-4)])
def test_soft_histogram_and_gradient_match_definition(bins, bandwidth):
    rng = np.random.default_rng(0)
    flat = np.broadcast_to(rng.random((40, 3, 1)), (40, 3, 1024))
    values = np.concatenate([flat, rng.uniform(-2, 3, (1, 3, 1024))]).astype(np.float32)
    distances = values[..., None] - np.linspace(0, 1, bins)
    responses = np.exp(-(distances**2) / bandwidth)
    expected_gradient = -2 * distances[..., 1] / bandwidth * responses[..., 1] / 1024

    def sum_second_bin(values):
        histogram = SoftHistogram(bins, bandwidth).apply({}, values)
        return histogram[..., 1].sum(), histogram

    results = run_both_implementations(jax.grad(sum_second_bin, has_aux=True), values)
    for gradient, histogram in results:
        assert_allclose(histogram, responses.mean(2), atol=2e-5)
        assert_allclose(gradient, expected_gradient, atol=1e-3 * abs(expected_gradient).max())


def test_black_and_white_are_fixed_points_for_random_weights():
    frontend = GCARTConfig().build()
    images = np.array(RANDOM_IMAGES)
    images[:, 0] = 0
    images[:, 1] = 1
    enhanced = np.asarray(jax.jit(frontend.apply)(create_random_variables(frontend), images).images)
    assert_array_equal(enhanced[:, 0], 0)
    assert_allclose(enhanced[:, 1], 1, atol=1e-5)


@functools.cache
def sum_outputs_and_variables(config):
    results = jax.jit(config.build().init_with_output)(jax.random.key(0), RANDOM_IMAGES)
    return [float(np.asarray(leaf).sum()) for leaf in jax.tree.leaves(results)]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("bins", 8),
        ("bandwidth", 0.1),
        ("hidden_width", 4),
        ("initial_bias", (8.0, -5.0, -5.0)),
        ("penalty_weight", 1.0),
        ("penalty_points", 5),
    ],
)
def test_each_setting_changes_outputs_or_variables(key, value):
    # This bias gives a non-monotonic curve, whose penalty is not zero.
    settings = {"initial_bias": (4.0, -5.0, -5.0)}
    changed = sum_outputs_and_variables(GCARTConfig(**settings | {key: value}))
    assert changed != sum_outputs_and_variables(GCARTConfig(**settings))
