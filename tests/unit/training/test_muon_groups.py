"""One step of the fast recipe's optimizer, whose update rule depends on the parameter."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from gcart_jax.config.loading import load_config
from gcart_jax.training.optimizer import Schedule, build_optimizer

SHAPES = {
    "backbone": {"kernel": (3, 3, 4, 4), "bias": (4,), "head": {"kernel": (4, 2)}},
    "frontend": {"w": (2, 2)},
}


@pytest.fixture(scope="module")
def config():
    return load_config(["fast"], {"train.learning_rate": 0.1, "train.weight_decay": 0}).train


@pytest.fixture(scope="module")
def first_step(config):
    """Random gradients, and the parameters after one step from all ones."""

    @jax.jit
    def take_step(key):
        params = jax.tree.map(jax.numpy.ones, SHAPES, is_leaf=lambda node: isinstance(node, tuple))
        gradients = jax.tree.map(lambda leaf: jax.random.normal(key, leaf.shape), params)
        optimizer = build_optimizer(Schedule(config, 1))
        updates, _ = optimizer.update(gradients, optimizer.init(params), params)
        return gradients, optax.apply_updates(params, updates)

    return jax.device_get(take_step(jax.random.key(0)))


def test_convolution_kernel_takes_an_orthogonalized_descent_step(first_step):
    gradients, params = first_step
    # Muon first rescales the kernel's norm from 12 to 2.
    step = (params["backbone"]["kernel"] - 1 / 6).reshape(36, 4) / 0.1
    assert_allclose(np.linalg.svd(step)[1], 1, atol=0.35)
    assert (step * gradients["backbone"]["kernel"].reshape(36, 4)).sum() < 0


def test_bias_takes_a_nesterov_step_at_bias_rate(config, first_step):
    gradient, bias = (tree["backbone"]["bias"] for tree in first_step)
    assert_allclose(1 - bias, 1.85 * config.bias_rate * gradient, rtol=1e-4)


def test_head_takes_a_nesterov_step_at_head_rate(config, first_step):
    gradient, kernel = (tree["backbone"]["head"]["kernel"] for tree in first_step)
    assert_allclose(1 - kernel, 1.85 * config.head_rate * gradient, rtol=1e-4)


def test_frontend_takes_an_adam_step_at_adam_rate(config, first_step):
    _, params = first_step
    assert_allclose(abs(1 - params["frontend"]["w"]), config.adam_rate, rtol=1e-3)
