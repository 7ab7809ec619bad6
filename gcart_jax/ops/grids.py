"""Average pooling of an image to a coarse grid, and smooth interpolation of a grid to an image."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features
from gcart_jax.ops.channels import Plane
from gcart_jax.runtime.dispatch import apply_fusion_barrier, is_cpu_tuning_enabled
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

NormalizedCoordinates = tuple[Float32[Array, " _"], Float32[Array, " _"]]
"""The position in [0, 1] of each row, and of each column, within the whole photo."""

_GAUSSIAN_SIGMA = 0.65  # In grid cells.


def average_pool(features: Features, grid_size: int) -> Features:
    """Average NHWC `features` over a square grid, whose size must divide the height and width."""
    batch_size, height, width, channel_count = features.shape
    # Rows come first, since a reduction over both axes at once is several times slower.
    rows = features.reshape(batch_size, grid_size, height // grid_size, width * channel_count)
    cells = apply_fusion_barrier(rows.mean(2))
    return cells.reshape(batch_size, grid_size, grid_size, width // grid_size, channel_count).mean(
        3
    )


def interpolate_grids(grids: list[Plane], coordinates: NormalizedCoordinates) -> list[Plane]:
    """Evaluate each grid at `coordinates`, as a Gaussian-weighted mean of its cells.

    The result is smooth, and stays within the range of the cells.
    """
    row_weights, column_weights = map(_compute_weights, coordinates, grids[0].shape[1:])
    return [_matmul(_matmul(row_weights.mT, grid), column_weights) for grid in grids]


def _compute_weights(positions: Array, cell_count: int) -> Float32[Array, "1 cells positions"]:
    centers = np.arange(0.5, cell_count, dtype=np.float32)
    distance = cell_count * positions[None, None] - centers[None, :, None]
    weights = apply_fusion_barrier(jnp.exp(-jnp.square(distance) / (2 * _GAUSSIAN_SIGMA**2)))
    return apply_fusion_barrier(weights / _matmul(np.ones((1, 1, cell_count), np.float32), weights))


def _matmul(left: Array | np.ndarray, right: Array) -> Array:
    """Compute `left @ right` over a short inner axis, which is faster unrolled on a CPU."""
    if not is_cpu_tuning_enabled():
        return jnp.matmul(left, right, precision=HIGHEST_PRECISION)
    terms = [left[..., index, None] * right[..., index, None, :] for index in range(left.shape[-1])]
    return apply_fusion_barrier(sum(terms[1:], terms[0]))
