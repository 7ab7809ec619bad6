"""The learning rates of CONE's objective."""

import jax
import jax.numpy as jnp
import pytest
from numpy.testing import assert_allclose

from gcart_jax.config.loading import load_config
from gcart_jax.enhancement.training.objective_factory import build_enhancer_objective
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer

STEPS_PER_EPOCH = 500


@jax.jit
def measure_learning_rates(epoch):
    """Under a constant gradient, Adam moves each parameter by its learning rate."""
    config = load_config(["cone_mit"])
    trainer = Trainer(build_enhancer_objective(config), Schedule(config.train, STEPS_PER_EPOCH))
    params = {"frontend": {"first": jnp.zeros(()), "response": jnp.zeros(())}}
    state = trainer.optimiser.init(params)
    state["rate"] = state["rate"]._replace(count=jnp.int32(STEPS_PER_EPOCH * epoch))
    gradients = jax.tree.map(lambda leaf: leaf - 1, params)
    updates, _ = trainer.optimiser.update(gradients, state, params)
    return jax.tree.leaves(updates)


@pytest.mark.parametrize(("epoch", "response_rate"), [(99, 1e-5), (100, 1e-6), (499, 1e-9)])
def test_only_response_rate_decays_every_100_epochs(epoch, response_rate):
    assert_allclose(measure_learning_rates(epoch), [1e-4, response_rate], rtol=1e-4)
