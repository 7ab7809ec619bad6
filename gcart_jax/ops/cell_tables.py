"""Histograms and lookup tables for each cell of a grid over an image, as CLAHE needs them.

There are three implementations of "look a level up in the four nearest cells' tables":

- `count_cell_levels` and `look_up_cells`, the reference, for a batch of images.
- `look_up_by_comparison`, for cells of a few pixels, which builds no table.
- `accumulate_cell_counts`, `pack_tables` and `look_up_packed`, for one tile of a large photo.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import AnyPixels, Features, Mask, to_images
from gcart_jax.ops.bins import IN_BOUNDS, count_bins, to_bin_index
from gcart_jax.ops.channels import quantize
from gcart_jax.ops.lookup import look_up
from gcart_jax.runtime.dispatch import apply_fusion_barrier

LEVEL_COUNT = 256

Levels = Float32[Array, "batch height width 3"]
"""Integer values below 256, or 256 for a masked pixel."""
AxisValues = Array | np.ndarray
"""One value for each row of pixels, or for each column."""
CellIndices = tuple[AxisValues, AxisValues]
"""Selects a cell for each pixel: a grid row for each y, and a grid column for each x."""
GridShape = tuple[int, int]


class NearestCells(NamedTuple):
    """For each position on an axis, the cells whose centers lie on either side of it."""

    previous: AxisValues
    following: AxisValues
    following_weight: AxisValues


def list_corners(rows: NearestCells, columns: NearestCells) -> list[CellIndices]:
    """Return each pixel's top left, top right, bottom left and bottom right cell."""
    return [
        (row, column)
        for row in (rows.previous, rows.following)
        for column in (columns.previous, columns.following)
    ]


def blend_corners(
    corners: list[Features], row_weights: AxisValues, column_weights: AxisValues
) -> Features:
    """Interpolate the four corners' levels bilinearly, round them, and scale them to [0, 1]."""
    column_weights = column_weights.reshape(1, 1, -1, 1)
    top = _interpolate(corners[0], corners[1], column_weights)
    bottom = _interpolate(corners[2], corners[3], column_weights)
    return jnp.round(_interpolate(top, bottom, row_weights.reshape(1, -1, 1, 1))) / 255


def count_cell_levels(levels: Levels, cells: CellIndices, grid_shape: GridShape) -> Array:
    """Return the (batch, 3, cell, level) histograms."""
    row, column = cells
    cell = grid_shape[1] * row.reshape(1, -1, 1, 1) + column.reshape(1, 1, -1, 1)
    indices = to_bin_index(levels, LEVEL_COUNT + 1) + (LEVEL_COUNT + 1) * cell
    bin_count = grid_shape[0] * grid_shape[1] * (LEVEL_COUNT + 1)
    counts = count_bins(jnp.moveaxis(indices, -1, 1), bin_count)
    return counts.reshape(len(levels), 3, -1, LEVEL_COUNT + 1)[..., :LEVEL_COUNT]


def look_up_cells(
    tables: Array, levels: Levels, cells: CellIndices, grid_shape: GridShape
) -> Levels:
    """Map each level through its cell's part of the (batch, 3, cell · level) `tables`."""
    row, column = cells
    indices = to_bin_index(levels, LEVEL_COUNT)
    indices += LEVEL_COUNT * grid_shape[1] * row.reshape(1, -1, 1, 1)
    indices += LEVEL_COUNT * column.reshape(1, 1, -1, 1)
    return jnp.moveaxis(look_up(tables, jnp.moveaxis(indices, -1, 1)), 1, -1)


def look_up_by_comparison(
    levels: Levels,
    cell_levels: Float32[Array, "batch rows _ columns _ 3"],
    corners: list[CellIndices],
    compute_limit: Callable[[Array], Array],
    equalize: Callable[[Array, Array, Array, Array], Array],
) -> list[Levels]:
    """Evaluate each corner's table at `levels` by comparing them with all pixels of the cell.

    Args:
        levels: The levels to map.
        cell_levels: The levels that the histograms count, grouped by cell.
        corners: The result of `list_corners`.
        compute_limit: Maps a cell's pixel count to the limit on each level's count.
        equalize: Maps a level, its clipped cumulative count, and the cell's pixel count and
            clipped-off count, to the output level.
    """
    batch_size, row_count, _, column_count, _, _ = cell_levels.shape
    # The batch is the innermost axis, where it fills the vector lanes.
    stacked = cell_levels.transpose(2, 4, 1, 3, 0, 5)
    stacked = stacked.reshape(-1, row_count, column_count, batch_size * 3)
    queries = levels.transpose(1, 2, 0, 3).reshape(*levels.shape[1:3], -1)
    area = _count_true([pixel < LEVEL_COUNT for pixel in stacked])
    limit = compute_limit(area)
    pixels = list(stacked)
    clipped = []
    for index, pixel in enumerate(pixels):
        occurrence = _count_true([pixel == earlier for earlier in pixels[: index + 1]])
        clipped.append(jnp.where(occurrence <= limit, pixel, LEVEL_COUNT))
    excess = area - _count_true([pixel < LEVEL_COUNT for pixel in clipped])

    def evaluate_corner(cell: Array) -> Array:
        def gather(array: Array) -> Array:
            return jnp.take(array.reshape(row_count * column_count, -1), cell, axis=0, mode="clip")

        cumulative_count = _count_true([gather(pixel) <= queries for pixel in clipped])
        return equalize(queries, cumulative_count, gather(area), gather(excess))

    # The loop fixes this layout. Without it, XLA would fuse the body with the transpose.
    cells = np.stack([row[:, None] * column_count + column for row, column in corners])
    outputs = jax.lax.map(evaluate_corner, cells).reshape(*cells.shape, batch_size, 3)
    return list(outputs.transpose(0, 3, 1, 2, 4))


def create_cell_counts(grid_shape: GridShape) -> Array:
    """Return zero counts, with an extra row and column for padding, and a level for the mask."""
    return jnp.zeros((3, grid_shape[0] + 1, grid_shape[1] + 1, LEVEL_COUNT + 1), jnp.int32)


def accumulate_cell_counts(
    counts: Array, pixels: AnyPixels, mask: Mask | None, cells: CellIndices
) -> Array:
    """Add the levels of `pixels`, a batch of one, to `counts` from `create_cell_counts`."""
    levels = _to_interleaved_levels(pixels)
    if mask is not None:
        levels = jnp.where(mask.repeat(3, axis=-1), levels, LEVEL_COUNT)
    indices = apply_fusion_barrier(_compute_offsets(cells, counts.shape) + levels).ravel()
    return counts.ravel().at[indices].add(1, **IN_BOUNDS).reshape(counts.shape)


def trim_cell_counts(counts: Array) -> Array:
    """Convert accumulated `counts` to the layout of `count_cell_levels`."""
    return counts[:, :-1, :-1, :-1].reshape(1, 3, -1, LEVEL_COUNT)


def pack_tables(tables: Array, grid_shape: GridShape) -> Array:
    """Pack the entries of each 2x2 block of cells into an int32, so that one load reads them."""
    entries = jnp.round(tables).astype(jnp.int32).reshape(3, *grid_shape, LEVEL_COUNT)
    entries = jnp.pad(entries, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge")
    pairs = entries[:, :, :-1] | entries[:, :, 1:] << 8
    return (pairs[:, :-1] | pairs[:, 1:] << 16).ravel()


def look_up_packed(
    packed: Array,
    grid_shape: GridShape,
    pixels: AnyPixels,
    rows: NearestCells,
    columns: NearestCells,
) -> AnyPixels:
    """Map `pixels`, a batch of one, through the result of `pack_tables`, and blend the corners."""
    blocks = rows.previous + (rows.following > 0), columns.previous + (columns.following > 0)
    packed_shape = 3, grid_shape[0] + 1, grid_shape[1] + 1, LEVEL_COUNT
    indices = _compute_offsets(blocks, packed_shape) + _to_interleaved_levels(pixels)
    words = apply_fusion_barrier(packed.at[indices].get(**IN_BOUNDS))
    corners = [(words >> 8 * byte & 255).astype(jnp.float32)[..., None] for byte in range(4)]
    column_weights = apply_fusion_barrier(jnp.repeat(columns.following_weight, 3))
    blended = blend_corners(corners, rows.following_weight, column_weights)[..., 0]
    return apply_fusion_barrier(quantize(blended, pixels.dtype)).reshape(pixels.shape)


def _to_interleaved_levels(pixels: AnyPixels) -> Array:
    """Return (batch, height, width · 3) levels, since a last axis of length 3 is slow."""
    rows = pixels.reshape(*pixels.shape[:2], -1)
    if pixels.dtype == jnp.uint8:
        return rows.astype(jnp.int32)
    return to_bin_index(jnp.round(255 * to_images(rows)), LEVEL_COUNT)


def _compute_offsets(cells: CellIndices, shape: tuple[int, ...]) -> Array:
    """Return each interleaved value's flat index of level 0, in a (3, row, column, level) array."""
    row, column = cells
    _, row_count, column_count, length = shape
    channel_offsets = row_count * column_count * jnp.arange(3)[None]
    column_offsets = length * (column[:, None] + channel_offsets).ravel()
    return (length * column_count * row)[None, :, None] + apply_fusion_barrier(column_offsets)[
        None, None
    ]


def _count_true(conditions: list[Array]) -> Array:
    return reduce(jnp.add, (jnp.where(condition, 1.0, 0.0) for condition in conditions))


def _interpolate(first: Array, second: Array, weight: AxisValues) -> Array:
    # `maximum` changes no value. It prevents a fused multiply-add, which rounds ties unlike OpenCV.
    return jnp.maximum(first * (1 - weight), 0) + jnp.maximum(second * weight, 0)
