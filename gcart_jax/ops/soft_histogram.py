"""A histogram with Gaussian bins: the reference implementation, and a series for CPUs."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.ops.bins import count_bins, sum_weights, to_bin_index
from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled

# The series' cell spacing and margin around [0, 1], in units of √bandwidth. The error is < 1e-5.
_CELL_SPACING = 1 / 8
_MARGIN = 4
_MAX_SERIES_POINTS = 2**14  # Longer sequential sums lose precision in float32.


def compute_soft_histogram(
    values: Planes, centers: np.ndarray, bandwidth: float, weights: PixelCounts | None
) -> Float32[Array, "batch 3 centers"]:
    """Return each channel's weighted mean of exp(-(x - c)² / bandwidth), for each center c."""
    width = math.sqrt(bandwidth)
    cell_count = math.ceil((1 / width + 2 * _MARGIN) / _CELL_SPACING) + 1
    if (
        is_cpu_tuning_enabled()
        and weights is None
        and cell_count <= values.shape[2] <= _MAX_SERIES_POINTS
    ):
        return _sum_taylor_series(values / width, centers / width, cell_count)
    distances = values[:, :, None] - centers.astype(np.float32).reshape(1, 1, -1, 1)
    responses = jnp.exp(-jnp.square(distances) / bandwidth)
    if weights is None:
        return responses.mean(-1)
    return (responses * weights[:, :, None]).sum(-1) / sum_weights(weights)


def _sum_taylor_series(values: Planes, centers: np.ndarray, cell_count: int) -> Array:
    """Return means of exp(-(x - c)²) with no exponential per value (Greengard and Strain, 1991).

    Within a cell, each Gaussian is approximately a cubic in the offset from the cell's center. So
    each cell's sums of the offsets' powers, times constant Taylor coefficients, give every bin.
    """
    position = ((values + _MARGIN) / _CELL_SPACING).clip(0, cell_count - 1)
    cell = to_bin_index(jnp.round(position), cell_count)
    offset = (position - cell)[..., None]
    exponent = np.arange(4).reshape(1, 1, 1, 4)
    powers = jnp.where(exponent & 1, offset, 1) * jnp.where(exponent & 2, offset * offset, 1)
    moments = count_bins(cell, cell_count, powers).reshape(len(values), 3, -1)

    d = (np.arange(cell_count) * _CELL_SPACING - _MARGIN)[:, None] - centers
    series = [d**0, -2 * d, 2 * d**2 - 1, 2 * d - 4 / 3 * d**3]
    terms = [np.exp(-(d**2)) * term * _CELL_SPACING**order for order, term in enumerate(series)]
    table = np.stack(terms, axis=1).reshape(-1, len(centers)).astype(np.float32)
    return moments @ table / values.shape[2]
