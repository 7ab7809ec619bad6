"""Max pooling as elementwise maxima of shifted maps, because XLA's has a slow gradient on a CPU."""

from functools import reduce

import jax
import jax.numpy as jnp

from gcart_jax.arrays import Features
from gcart_jax.ops.cpu.padding import extract_taps


@jax.jit
def max_pool_cpu(features: Features) -> Features:
    """Return the maximum of each zero-padded 3x3 window, at stride 2."""
    for axis in (1, 2):
        features = reduce(jnp.maximum, extract_taps(features, axis, 2))
    return features
