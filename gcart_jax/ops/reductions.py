"""Weighted statistics of each channel of each image."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32, Int

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.ops.bins import count_bins, sum_weights
from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled

PerChannel = Float32[Array, "batch 3 1"]


def compute_channel_means(values: Planes, weights: PixelCounts | None) -> PerChannel:
    """Return each channel's weighted mean, or 0 if all weights are 0."""
    if weights is not None:
        return (values * weights).sum(-1)[..., None] / sum_weights(weights)
    if not is_cpu_tuning_enabled():
        return values.mean(-1, keepdims=True)
    # Summing up to 32 pixels in parallel, in the image's NHWC memory order, needs no copy.
    batch_size, _, point_count = values.shape
    rows = jnp.moveaxis(values, 1, -1).reshape(batch_size, -1, 3 * math.gcd(point_count, 32))
    return rows.sum(1).reshape(batch_size, -1, 3).sum(1)[..., None] / point_count


def compute_channel_range(
    values: Planes, weights: PixelCounts | None
) -> tuple[PerChannel, PerChannel]:
    """Return each channel's minimum and maximum over the values with a positive weight."""
    is_valid = None if weights is None else weights > 0
    # The initial values lie outside the range of pixels, and keep an empty mask's result finite.
    minimum = values.min(-1, keepdims=True, initial=2, where=is_valid)
    maximum = values.max(-1, keepdims=True, initial=-1, where=is_valid)
    return minimum, maximum


def compute_bin_fractions(
    indices: Int[Array, "#batch #3 points"], bin_count: int, weights: PixelCounts | None
) -> Float32[Array, "batch 3 bin_count"]:
    """Return the weighted fraction of each channel's `indices` in each bin."""
    if weights is None and not is_cpu_tuning_enabled():
        bins = np.arange(bin_count, dtype=np.int32).reshape(1, 1, -1, 1)
        return (indices[:, :, None] == bins).astype(jnp.float32).mean(-1)
    counts = count_bins(indices, bin_count, weights)
    return counts / sum_weights(counts)
