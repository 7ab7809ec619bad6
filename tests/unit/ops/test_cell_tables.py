"""The tuned implementations against `count_cell_levels` and `look_up_cells`."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_array_equal

from gcart_jax.frontends.clahe import find_nearest_cells
from gcart_jax.ops import cell_tables
from tests.helpers.frontend_cases import assert_both_implementations_match

GRID_SHAPE = 2, 3
RNG = np.random.default_rng(0)
PIXELS = RNG.choice(np.uint8([0, 7, 90, 255]), (1, 4, 6, 3))
MASK = RNG.random((1, 4, 6)) < 0.8
LEVELS = np.float32(PIXELS)
MASKED_LEVELS = np.where(MASK[..., None], LEVELS, np.float32(256))
CELLS = np.arange(4) // 2, np.arange(6) // 2
ROWS = find_nearest_cells(np.arange(4), 2, 2)
COLUMNS = find_nearest_cells(np.arange(6), 2, 3)
CORNERS = cell_tables.list_corners(ROWS, COLUMNS)


@jax.jit
def count_with_reference(levels):
    return cell_tables.count_cell_levels(levels, CELLS, GRID_SHAPE)


@jax.jit
def look_up_with_reference(tables, levels):
    return [cell_tables.look_up_cells(tables, levels, cells, GRID_SHAPE) for cells in CORNERS]


def test_accumulated_counts_match_reference():
    def count(pixels, mask):
        counts = cell_tables.create_cell_counts(GRID_SHAPE)
        counts = cell_tables.accumulate_cell_counts(counts, pixels, mask, CELLS)
        return cell_tables.trim_cell_counts(counts)

    assert_both_implementations_match(count_with_reference(MASKED_LEVELS), count, PIXELS, MASK)


def test_packed_lookup_matches_reference():
    def look_up_tile(tables, pixels):
        packed = cell_tables.pack_tables(tables, GRID_SHAPE)
        return cell_tables.look_up_packed(packed, GRID_SHAPE, pixels, ROWS, COLUMNS)

    tables = np.float32(np.random.default_rng(1).integers(0, 256, (1, 3, 6 * 256)))
    blended = jax.jit(cell_tables.blend_corners)(
        look_up_with_reference(tables, LEVELS), ROWS.following_weight, COLUMNS.following_weight
    )
    assert_both_implementations_match(
        np.round(255 * np.asarray(blended)), look_up_tile, tables, PIXELS
    )


def test_lookup_by_comparison_matches_reference():
    def encode(level, cumulative_count, area, excess):
        return ((level * 5 + cumulative_count) * 5 + area) * 5 + excess

    @jax.jit
    def compare_pixels(levels, masked_levels):
        cell_levels = masked_levels.reshape(1, 2, 2, 3, 2, 3)
        return cell_tables.look_up_by_comparison(
            levels, cell_levels, CORNERS, jnp.ones_like, encode
        )

    counts = np.asarray(count_with_reference(MASKED_LEVELS))
    area = counts.sum(-1, keepdims=True)
    cumulative_counts = np.minimum(counts, 1).cumsum(-1)
    tables = encode(np.arange(256), cumulative_counts, area, area - cumulative_counts[..., -1:])
    expected = look_up_with_reference(np.float32(tables).reshape(1, 3, -1), LEVELS)
    assert_array_equal(compare_pixels(LEVELS, MASKED_LEVELS), expected)
