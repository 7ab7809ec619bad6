"""Tiling of a `LocalCorrection`, in square tiles that overlap by its halo."""

from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import Variables, from_images, to_images
from gcart_jax.enhancement.tiling.tiler import (
    MaskedImage,
    Size,
    Tile,
    TileCoordinates,
    Tiler,
    choose_square_shape,
    split_into_tiles,
)
from gcart_jax.frontends.base import Enhanced
from gcart_jax.frontends.local_correction import LocalCorrection, Statistics
from gcart_jax.runtime.compilation import jit_with_options


class LocalCorrectionTiler(Tiler[LocalCorrection, Statistics]):
    """Reads all tiles once for each pass of statistics, and once more to correct them."""

    masks_padding = True

    @property
    def halo(self) -> int:
        return self.frontend.halo

    def fit(self, image: MaskedImage) -> Statistics:
        def sum_tile(earlier: Statistics, tile: Tile, coordinates: TileCoordinates) -> np.ndarray:
            sums = _sum_tile(self.frontend, self.variables, earlier, tile.pixels, tile.mask)
            return np.asarray(sums, np.float64)

        statistics: Statistics = ()
        for _ in range(self.frontend.pass_count):
            tile_sums = self.map_tiles(partial(sum_tile, statistics), image)
            *sums, pixel_count = np.sum(tile_sums, axis=0)
            means = np.array([sums], np.float32) / np.float32(max(pixel_count, 1))
            statistics += (jax.device_put(means),)
        return statistics

    def apply(self, params: Statistics, tile: Tile, coordinates: TileCoordinates) -> np.ndarray:
        corrected = _correct_tile(self.frontend, self.variables, params, tile.pixels, tile.mask)
        return np.asarray(corrected)[:, self.halo :, self.halo :]

    def split(self, size: Size) -> list[TileCoordinates]:
        tile_shape = choose_square_shape(size)
        return split_into_tiles(size, tile_shape, tile_shape)


@jit_with_options(persistent=True, single_threaded=True, static_argnums=0)
def _sum_tile(
    frontend: LocalCorrection,
    variables: Variables,
    statistics: Statistics,
    pixels: Array,
    mask: Array,
) -> Array:
    """Return the next pass's sums over the tile without its halo, and then the pixel count."""
    valid_mask = mask.astype(jnp.float32)
    interior = jnp.pad(jnp.ones(np.subtract(mask.shape[1:], 2 * frontend.halo)), frontend.halo)
    weights = valid_mask * interior[None]
    sums = frontend.apply(
        variables, statistics, to_images(pixels), valid_mask, weights, method="sum_measurements"
    )
    return jnp.append(cast(Array, sums)[0], weights.sum())


@jit_with_options(persistent=True, single_threaded=True, static_argnums=0)
def _correct_tile(
    frontend: LocalCorrection,
    variables: Variables,
    statistics: Statistics,
    pixels: Array,
    mask: Array,
) -> Array:
    valid_mask = mask.astype(jnp.float32)
    output = frontend.apply(variables, statistics, to_images(pixels), valid_mask, method="correct")
    return from_images(cast(Enhanced, output).images, pixels.dtype)
