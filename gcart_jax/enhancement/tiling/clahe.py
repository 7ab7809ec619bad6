"""Tiling of CLAHE: one pass over the tiles counts levels, and another applies the lookup tables."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array

from gcart_jax.enhancement.tiling.subtiles import Subtile, SubtileLayout
from gcart_jax.enhancement.tiling.tiler import MaskedImage, Size, Tile, TileCoordinates, Tiler
from gcart_jax.frontends.clahe import CLAHE, find_nearest_cells
from gcart_jax.ops.cell_tables import (
    GridShape,
    NearestCells,
    accumulate_cell_counts,
    create_cell_counts,
    look_up_packed,
    pack_tables,
    trim_cell_counts,
)
from gcart_jax.runtime.batch_map import map_tiles_parallel
from gcart_jax.runtime.compilation import jit_with_options


class CLAHETiler(Tiler[CLAHE, Array]):
    """Its parameters are the lookup tables of CLAHE's cells, whose grid is unrelated to tiles."""

    def fit(self, image: MaskedImage) -> Array:
        height, width = image.size
        cell_size = self.frontend.compute_cell_size(height, width)
        rows, columns = (
            np.pad(np.arange(length), (0, cell_length * cell_count - length), "reflect")
            for length, cell_length, cell_count in zip(
                image.size, cell_size, self.frontend.grid_shape, strict=True
            )
        )
        # A grid that does not divide the image extends into its reflection, below and to the right.
        below = _select_pixels(image, rows[height:], columns)
        right = _select_pixels(image, rows[:height], columns[width:])
        tile_counts = [
            *self._count_section(image, (0, 0), image.size),
            *self._count_section(below, (height, 0), image.size),
            *self._count_section(right, (0, width), image.size),
        ]
        return _compute_tables(self.frontend, sum(tile_counts))

    def apply(self, params: Array, tile: Tile, coordinates: TileCoordinates) -> Array:
        grid_shape = self.frontend.grid_shape
        cell_size = self.frontend.compute_cell_size(*coordinates.image_size)
        rows, columns = (
            find_nearest_cells(coordinates.get_indices(axis), cell_size[axis], grid_shape[axis])
            for axis in range(2)
        )
        layout = SubtileLayout.for_image(coordinates.image_size)
        return _look_up_tile(
            grid_shape, layout, params, tile.pixels, rows, columns, coordinates.extent
        )

    def split(self, size: Size) -> list[TileCoordinates]:
        return SubtileLayout.for_image(size).split(size)

    def prepare_params(self, params: Array) -> Array:
        return _pack_tables(params, self.frontend.grid_shape)

    def enhance(self, params: Array, image: MaskedImage, output: np.ndarray) -> None:
        super().enhance(params, image._replace(mask=None), output)  # Only `fit` reads the mask.

    def _count_section(
        self, section: MaskedImage, corner: tuple[int, int], image_size: Size
    ) -> list[np.ndarray]:
        """Return each tile's counts, for the `section` at `corner` of the reflected image."""
        if section.pixels.size == 0:
            return []
        grid_shape = self.frontend.grid_shape
        cell_size = self.frontend.compute_cell_size(*image_size)
        layout = SubtileLayout.for_image(image_size)

        def find_cells(coordinates: TileCoordinates, axis: int) -> np.ndarray:
            indices = coordinates.get_indices(axis)
            cells = (corner[axis] + indices) // cell_size[axis]
            # Padding goes to an extra cell, which `trim_cell_counts` removes.
            return np.where(indices < section.size[axis], cells, grid_shape[axis])

        def count_tile(coordinates: TileCoordinates) -> np.ndarray:
            pixels, mask = self.read_tile(section, coordinates)
            rows = find_cells(coordinates, axis=0)
            columns = find_cells(coordinates, axis=1)
            return np.asarray(
                _count_tile(grid_shape, layout, pixels, mask, rows, columns, coordinates.extent)
            )

        return list(map_tiles_parallel(count_tile, layout.split(section.size)))


def _select_pixels(image: MaskedImage, rows: np.ndarray, columns: np.ndarray) -> MaskedImage:
    index = np.ix_(rows, columns)
    return MaskedImage(image.pixels[index], None if image.mask is None else image.mask[index])


@jit_with_options(persistent=True, single_threaded=True, static_argnums=(0, 1))
def _count_tile(
    grid_shape: GridShape,
    layout: SubtileLayout,
    pixels: Array,
    mask: Array | None,
    cell_rows: Array,
    cell_columns: Array,
    extent: Array,
) -> Array:
    def count_subtile(counts: Array, subtile: Subtile) -> Array:
        cells = subtile.crop_axis(0, cell_rows), subtile.crop_axis(1, cell_columns)
        subtile_mask = None if mask is None else subtile.crop(mask)
        return accumulate_cell_counts(counts, subtile.crop(pixels), subtile_mask, cells)

    return layout.fold(count_subtile, create_cell_counts(grid_shape), extent)


@jit_with_options(persistent=True, static_argnums=0)
def _compute_tables(frontend: CLAHE, counts: Array) -> Array:
    return frontend.compute_tables(trim_cell_counts(counts))


_pack_tables = jit_with_options(persistent=True, static_argnums=1)(pack_tables)


@jit_with_options(persistent=True, single_threaded=True, static_argnums=(0, 1))
def _look_up_tile(
    grid_shape: GridShape,
    layout: SubtileLayout,
    packed: Array,
    pixels: Array,
    rows: NearestCells,
    columns: NearestCells,
    extent: Array,
) -> Array:
    def look_up_subtile(subtile: Subtile) -> Array:
        subtile_rows = jax.tree.map(partial(subtile.crop_axis, 0), rows)
        subtile_columns = jax.tree.map(partial(subtile.crop_axis, 1), columns)
        return look_up_packed(
            packed, grid_shape, subtile.crop(pixels), subtile_rows, subtile_columns
        )

    return layout.map(look_up_subtile, pixels.dtype, extent)
