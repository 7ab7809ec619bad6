"""Lookup tables, one for each channel of each image."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32, Int, Shaped

from gcart_jax.arrays import Planes
from gcart_jax.ops.bins import IN_BOUNDS, to_bin_index, to_flat_indices
from gcart_jax.runtime.hardware import HIGHEST_PRECISION


def cumulative_sum(values: Float32[Array, "*rows length"]) -> Float32[Array, "*rows length"]:
    """Compute `cumsum` over the last axis, as two small matrix products.

    XLA would fuse `cumsum` into a lookup, and recompute it for each pixel.
    """
    length = values.shape[-1]
    block_size = math.gcd(length, 16)
    precedes_block = np.arange(length)[:, None] < np.arange(0, length, block_size)
    carry = jnp.dot(
        values.reshape(-1, length), precedes_block.astype(np.float32), precision=HIGHEST_PRECISION
    )
    blocks = values.reshape(-1, block_size) + carry.reshape(-1, 1) * np.eye(1, block_size)
    return jnp.dot(blocks, np.tri(block_size).T, precision=HIGHEST_PRECISION).reshape(values.shape)


def prevent_table_fusion(tables: Float32[Array, "rows length"]) -> Float32[Array, "rows length"]:
    """Multiply by the identity matrix, so that XLA does not recompute `tables` for each pixel."""
    return jnp.matmul(tables, np.eye(tables.shape[-1]), precision=HIGHEST_PRECISION)


def look_up(
    tables: Shaped[Array, "batch 3 length"], indices: Int[Array, "..."]
) -> Shaped[Array, "batch 3 ..."]:
    """Gather each image's and channel's entries at `indices`, which lie in `range(length)`."""
    indices = jnp.broadcast_to(indices, tables.shape[:2] + indices.shape[2:])
    return tables.ravel().at[to_flat_indices(indices, tables.shape[2])].get(**IN_BOUNDS)


def interpolate_knots(knots: Float32[Array, "batch 3 knots"], x: Planes) -> Planes:
    """Interpolate linearly between evenly spaced `knots` on [0, 1], clipping `x` to that range."""
    segment_count = knots.shape[2] - 1
    position = x.clip(0, 1) * segment_count
    left = to_bin_index(jnp.floor(position), segment_count)
    return look_up(knots, left) + look_up(jnp.diff(knots, append=0), left) * (position - left)
