"""Max pooling of NHWC features."""

import flax.linen as nn
import jax.numpy as jnp

from gcart_jax.arrays import Features
from gcart_jax.ops.cpu.pooling import max_pool_cpu
from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled


def max_pool_nonnegative(features: Features) -> Features:
    """Return the maximum of each 3x3 window at stride 2. The zero padding needs `features` ≥ 0."""
    if is_cpu_tuning_enabled():
        return max_pool_cpu(features)
    padded = jnp.pad(features, ((0, 0), (1, 1), (1, 1), (0, 0)))
    return nn.max_pool(padded, window_shape=(3, 3), strides=(2, 2), padding="VALID")
