"""Contrast-limited adaptive histogram equalization (Zuiderveld, 1994), as OpenCV computes it.

OpenCV's "tiles" are called cells here, since a tile is a part of a photo in `enhancement/tiling`.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import Images, Mask, check_float_images
from gcart_jax.frontends.base import Enhanced, Frontend
from gcart_jax.ops.cell_tables import (
    LEVEL_COUNT,
    GridShape,
    Levels,
    NearestCells,
    blend_corners,
    count_cell_levels,
    list_corners,
    look_up_by_comparison,
    look_up_cells,
)
from gcart_jax.ops.lookup import cumulative_sum, prevent_table_fusion

_MAX_COMPARISON_AREA = 36  # Up to this cell area, comparing pixels is faster than building tables.


class CLAHE(Frontend):
    """Equalizes round(255x) in each cell of each channel, and blends the four nearest cells."""

    clip_limit: float
    grid_shape: GridShape

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        check_float_images(images)
        _, height, width, _ = images.shape
        row_count, column_count = self.grid_shape
        cell_height, cell_width = self.compute_cell_size(height, width)
        levels = _to_levels(images, None)
        padding = (0, row_count * cell_height - height), (0, column_count * cell_width - width)
        padded = jnp.pad(_to_levels(images, mask), ((0, 0), *padding, (0, 0)), "reflect")
        rows = find_nearest_cells(np.arange(height), cell_height, row_count)
        columns = find_nearest_cells(np.arange(width), cell_width, column_count)
        corners = list_corners(rows, columns)
        if cell_height * cell_width <= _MAX_COMPARISON_AREA:
            cell_levels = padded.reshape(-1, row_count, cell_height, column_count, cell_width, 3)
            outputs = look_up_by_comparison(
                levels, cell_levels, corners, self.compute_count_limit, _equalize
            )
        else:
            cell_rows = np.arange(row_count).repeat(cell_height)
            cell_columns = np.arange(column_count).repeat(cell_width)
            counts = count_cell_levels(padded, (cell_rows, cell_columns), self.grid_shape)
            tables = self.compute_tables(counts)
            outputs = [look_up_cells(tables, levels, cells, self.grid_shape) for cells in corners]
        blended = blend_corners(outputs, rows.following_weight, columns.following_weight)
        return Enhanced(blended, jnp.zeros((), jnp.float32), {})

    @nn.nowrap
    def compute_cell_size(self, height: int, width: int) -> tuple[int, int]:
        """Return a cell's height and width. If either side has a remainder, OpenCV pads both."""
        row_count, column_count = self.grid_shape
        extra = 1 if height % row_count or width % column_count else 0
        return height // row_count + extra, width // column_count + extra

    @nn.nowrap
    def compute_count_limit(self, area: Array) -> Array:
        """Return the limit on one level's count, in a cell of `area` valid pixels."""
        return jnp.maximum(jnp.floor(self.clip_limit * area / LEVEL_COUNT), 1)

    @nn.nowrap
    def compute_tables(self, counts: Array) -> Array:
        """Convert (batch, 3, cell, level) histograms to (batch, 3, cell · level) lookup tables."""
        area = counts.sum(-1, keepdims=True).astype(jnp.float32)
        cumulative_counts = cumulative_sum(jnp.minimum(counts, self.compute_count_limit(area)))
        levels = jnp.arange(float(LEVEL_COUNT)).reshape(1, 1, 1, -1)
        tables = _equalize(levels, cumulative_counts, area, area - cumulative_counts[..., -1:])
        return prevent_table_fusion(tables.reshape(-1, LEVEL_COUNT)).reshape(len(counts), 3, -1)

    def operations(self, pixels: int) -> int:
        return 17 * pixels + 4 * LEVEL_COUNT * self.grid_shape[0] * self.grid_shape[1]


def find_nearest_cells(indices: np.ndarray, cell_length: int, cell_count: int) -> NearestCells:
    """Return the cells to interpolate between, for pixel `indices` along one axis."""
    position = indices.astype(np.float32) * (1 / np.float32(cell_length)) - 0.5
    floor = np.floor(position)
    previous = floor.clip(0, cell_count - 1).astype(np.int32)
    following = (floor + 1).clip(0, cell_count - 1).astype(np.int32)
    return NearestCells(previous, following, position - floor)


def _to_levels(images: Images, mask: Mask | None) -> Levels:
    levels = jnp.round(255 * images.clip(0, 1))
    return levels if mask is None else jnp.where(mask[..., None], levels, LEVEL_COUNT)


def _equalize(level: Array, cumulative_count: Array, area: Array, excess: Array) -> Array:
    """Map `level` through the clipped histogram's CDF, with `excess` redistributed evenly.

    A cell with no valid pixels maps each level to itself.
    """
    per_level = jnp.floor(excess / LEVEL_COUNT)
    # The remainder adds 1 to evenly spaced levels, starting at level 0.
    remainder = excess - per_level * LEVEL_COUNT
    stride = jnp.floor((LEVEL_COUNT + 0.5) / jnp.maximum(remainder, 1))
    redistributed = per_level * (level + 1)
    redistributed += jnp.minimum(jnp.floor((level + 0.5) / stride) + 1, remainder)
    equalized = jnp.round((cumulative_count + redistributed) * (255 / jnp.maximum(area, 1)))
    return jnp.where(area > 0, equalized, level)
