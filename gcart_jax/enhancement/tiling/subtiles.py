"""Large tiles that one compiled function processes in a loop over cache-sized subtiles.

On a CPU, one call costs as much as processing 30,000 pixels, but the working set must fit in the
cache. The loop stops at the image's edge, so a new size needs no compilation and little padding.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from gcart_jax.enhancement.tiling.tiler import (
    Size,
    TileCoordinates,
    choose_square_shape,
    split_into_tiles,
)
from gcart_jax.frontends.sampled_correction import TILE_ALIGNMENT
from gcart_jax.runtime.hardware import is_cpu_backend
from gcart_jax.runtime.threads import get_thread_count

_CPU_SUBTILE_SHAPE = 17 * TILE_ALIGNMENT, 30 * TILE_ALIGNMENT  # Nearly divides common video sizes.
_CPU_SUBTILES_PER_AXIS = 4


class Subtile(NamedTuple):
    """A rectangle within a tile, in a compiled function."""

    corner: tuple[Array | int, Array | int]
    shape: Size

    def crop(self, tile: Array, halo: int = 0) -> Array:
        """Return this subtile of a batch, with the `halo` that the batch has too."""
        for axis in range(2):
            length = self.shape[axis] + 2 * halo
            tile = jax.lax.dynamic_slice_in_dim(tile, self.corner[axis], length, axis + 1)
        return tile

    def crop_axis(self, axis: int, values: Array) -> Array:
        """Return this subtile's part of the tile's per-row or per-column `values`."""
        return jax.lax.dynamic_slice_in_dim(values, self.corner[axis], self.shape[axis])


class SubtileLayout(NamedTuple):
    """The shape of a tile, and that of the subtiles which divide it."""

    tile_shape: Size
    subtile_shape: Size

    @classmethod
    def for_image(cls, size: Size) -> "SubtileLayout":
        """Choose the layout for an image of `size`. On an accelerator, a tile is one subtile."""
        if not is_cpu_backend():
            shape = choose_square_shape(size)
            return cls(shape, shape)
        height, width = (_CPU_SUBTILES_PER_AXIS * length for length in _CPU_SUBTILE_SHAPE)
        return cls((height, width), _CPU_SUBTILE_SHAPE)

    def split(self, size: Size) -> list[TileCoordinates]:
        """Cover an image with tiles, which are partly filled if that gives each thread one."""
        height, width = size
        tile_height, tile_width = self.tile_shape
        subtile_height = self.subtile_shape[0]
        row_count = math.ceil(get_thread_count() / math.ceil(width / tile_width))
        row_height = subtile_height * math.ceil(height / row_count / subtile_height)
        return split_into_tiles(size, (min(row_height, tile_height), tile_width), self.tile_shape)

    def fold(self, step: Callable[[Array, Subtile], Array], initial: Array, extent: Array) -> Array:
        """Trace a loop of `step` over the subtiles that intersect the tile's filled `extent`."""
        if self.subtile_shape == self.tile_shape:  # A GPU would wait for the host each iteration.
            return step(initial, Subtile((0, 0), self.subtile_shape))
        height, width = self.subtile_shape
        row_count = -(-extent[0] // height)
        column_count = -(-extent[1] // width)

        def run_iteration(index: Array, carry: Array) -> Array:
            corner = index // column_count * height, index % column_count * width
            return step(carry, Subtile(corner, self.subtile_shape))

        return jax.lax.fori_loop(0, row_count * column_count, run_iteration, initial)

    def map(self, function: Callable[[Subtile], Array], dtype: DTypeLike, extent: Array) -> Array:
        """Trace a loop that assembles a tile from the pixels that `function` gives each subtile."""

        def write_subtile(tile: Array, subtile: Subtile) -> Array:
            return jax.lax.dynamic_update_slice(tile, function(subtile), (0, *subtile.corner, 0))

        return self.fold(write_subtile, jnp.zeros((1, *self.tile_shape, 3), dtype), extent)
