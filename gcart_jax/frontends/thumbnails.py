"""Shared parts of the front-ends that predict curves from a thumbnail: gcart_photo and guard."""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features, Images, ValidMask
from gcart_jax.frontends.gcart_plus import rational_quadratic
from gcart_jax.ops.grids import average_pool

_BIN_COUNT = 16
_GATE_PROBABILITY_RANGE = 0.3, 0.8  # The correction ramps from none to full over this range.


def get_evenly_spaced_indices(length: Any, count: int) -> Any:
    """Return `count` evenly spaced indices in `range(length)`, as NumPy if `length` is an int."""
    return (2 * np.arange(count) + 1) * length // (2 * count)


def get_symmetric_indices(length: Any, count: int) -> Any:
    """Return evenly spaced indices that sample the same pixels of a mirror image."""
    is_second_half = (np.arange(count) >= count // 2).astype(np.int32)
    return ((2 * np.arange(count) + 1) * length - is_second_half) // (2 * count)


def compute_thumbnail(pixels: Images, valid_mask: ValidMask, size: int) -> Features:
    """Average the valid pixels over a square grid. A cell with none gets the image's mean color."""
    sums = average_pool(pixels.clip(0, 1) * valid_mask[..., None], size)
    coverage = average_pool(valid_mask[..., None], size)
    mean = sums.sum((1, 2), keepdims=True) / (coverage.sum((1, 2), keepdims=True) + 1e-6)
    return jnp.where(coverage > 0, sums / jnp.maximum(coverage, 1e-6), mean)


def compute_histogram_features(values: Features) -> Float32[Array, "batch _"]:
    """Return the rescaled square roots of each channel's triangular-bin histogram on [0, 1]."""
    batch_size, *size, channel_count = values.shape
    planes = jnp.moveaxis(values, -1, 1).reshape(batch_size, channel_count, 1, math.prod(size))
    centers = np.arange(_BIN_COUNT, dtype=np.float32).reshape(1, 1, -1, 1)
    fractions = nn.relu(1 - jnp.abs((_BIN_COUNT - 1) * planes - centers)).mean(-1)
    return 3 * jnp.sqrt(fractions + 1e-4).reshape(batch_size, channel_count * _BIN_COUNT) - 0.5


def split_outputs(outputs: Float32[Array, "batch _"], sizes: dict[str, int]) -> dict[str, Array]:
    """Split the last axis into consecutive parts with the names and lengths in `sizes`."""
    boundaries = np.cumsum(list(sizes.values()))[:-1]
    return dict(zip(sizes, jnp.split(outputs, boundaries, axis=-1), strict=True))


def compute_gate(gate_logit: Array) -> Array:
    """Return the correction's strength in [0, 1], from the log-odds that the photo is degraded."""
    low, high = _GATE_PROBABILITY_RANGE
    return ((nn.sigmoid(gate_logit) - low) / (high - low)).clip(0, 1)


def apply_tone_curve(x: Array | float, gain: Array, toe: Array, shoulder: Array) -> Array:
    """Evaluate GC-ART+'s curve at gx / (gx + 1 - x). It increases for any positive parameters."""
    return rational_quadratic(gain * x, 1 - x, toe, shoulder)
