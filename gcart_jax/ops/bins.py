"""Integer bin indices, and totals per bin for each channel of each image."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32, Int, Num, Shaped

IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def to_bin_index(values: Float32[Array, "*shape"], bin_count: int) -> Int[Array, "*shape"]:
    """Cast integer-valued floats to indices in `range(bin_count)`, even if they are NaN."""
    return jax.lax.stop_gradient(values).astype(jnp.int32).clip(0, bin_count - 1)


def count_bins(
    indices: Int[Array, "batch 3 ..."], bin_count: int, weights: Shaped[Array, "..."] | None = None
) -> Num[Array, "batch 3 bin_count ..."]:
    """Sum `weights` (by default 1) in each bin, for each image and channel.

    `indices` must lie in `range(bin_count)`. Extra trailing axes of `weights` are kept. Integer
    weights give int32 totals, which stay exact above float32's limit of 2²⁴.
    """
    weights = jnp.ones((1,) * indices.ndim, jnp.int32) if weights is None else weights
    trailing_shape = weights.shape[indices.ndim :]
    dtype = jnp.result_type(weights, jnp.int32)

    def flatten(array: Array) -> Array:
        # Scattering in the image's NHWC memory order is several times faster.
        return jnp.moveaxis(array, 1, indices.ndim - 1).reshape(-1, *array.shape[indices.ndim :])

    flat_indices = flatten(to_flat_indices(indices, bin_count))
    flat_weights = flatten(jnp.broadcast_to(weights, indices.shape + trailing_shape))
    totals = jnp.zeros((indices.shape[0] * 3 * bin_count, *trailing_shape), dtype)
    totals = totals.at[flat_indices].add(flat_weights.astype(dtype), **IN_BOUNDS)
    return totals.reshape(indices.shape[0], 3, bin_count, *trailing_shape)


def sum_weights(weights: Shaped[Array, "*rows _"]) -> Num[Array, "*rows 1"]:
    """Sum the last axis, with a minimum of 1 so that an empty mask is a safe divisor."""
    return jnp.maximum(weights.sum(-1, keepdims=True), 1)


def to_flat_indices(indices: Array, bin_count: int) -> Array:
    """Index the flattened (batch, 3, bin_count) array, which XLA does faster than a batched one."""
    shape = (indices.shape[0], 3, *(1,) * (indices.ndim - 2))
    image, channel = (jax.lax.broadcasted_iota(jnp.int32, shape, axis) for axis in (0, 1))
    return bin_count * (3 * image + channel) + indices
