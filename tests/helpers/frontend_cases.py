"""Every front-end, with random variables and inputs for it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.methods import load_built_in_methods
from gcart_jax.runtime.dispatch import use_reference_implementations

RANDOM_IMAGES = jnp.asarray(np.random.default_rng(0).random((2, 6, 10, 3), np.float32))


def _build_distinct_frontends():
    """Build every kind at its defaults, and every built-in method that differs from those."""
    configs = {kind: config_class() for kind, config_class in FRONTENDS.items()}
    configs |= {name: config.frontend for name, config in load_built_in_methods().items()}
    names = {}
    for name, config in configs.items():
        names.setdefault(config, name)
    return {name: config.build() for config, name in names.items()}


FRONTENDS_BY_NAME = _build_distinct_frontends()


@functools.cache
def get_variable_shapes(frontend):
    return jax.eval_shape(frontend.init, jax.random.key(0), RANDOM_IMAGES)


def create_random_variables(frontend, std=1.0):
    rng = np.random.default_rng(1)
    return jax.tree.map(
        lambda leaf: jnp.asarray((std * rng.normal(size=leaf.shape)).astype(leaf.dtype)),
        get_variable_shapes(frontend),
    )


def run_both_implementations(function, *arguments):
    """Return the results of the reference implementation and of the CPU one."""
    # Separate lambdas keep JAX from reusing the first trace for the second call.
    with use_reference_implementations():
        reference = jax.jit(lambda *arrays: function(*arrays))(*arguments)
    return reference, jax.jit(lambda *arrays: function(*arrays))(*arguments)


def assert_both_implementations_match(expected, function, *arguments, atol=1e-6):
    for actual in run_both_implementations(function, *arguments):
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=atol)
