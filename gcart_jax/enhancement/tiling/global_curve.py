"""Tiling of a `GlobalCurve`, which is fitted to the image's histogram."""

from typing import NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import (
    RANGE_TOLERANCE,
    Variables,
    check_range,
    from_images,
    from_planes,
    to_images,
    to_planes,
)
from gcart_jax.enhancement.tiling.tiler import (
    MaskedImage,
    Size,
    Tile,
    TileCoordinates,
    Tiler,
    split_into_tiles,
)
from gcart_jax.frontends.base import CurveParams, GlobalCurve
from gcart_jax.ops.bins import count_bins, to_bin_index
from gcart_jax.runtime.batching import get_tile_pixel_count
from gcart_jax.runtime.compilation import jit_with_options


class GlobalCurveTiler(Tiler[GlobalCurve, CurveParams]):
    """Treats the image as a single row, since positions do not matter. Tiles are then views."""

    def fit(self, image: MaskedImage) -> CurveParams:
        if not self.frontend.is_adaptive:
            check_range(image.pixels)
            return {}

        def count_tile(tile: Tile, coordinates: TileCoordinates) -> np.ndarray:
            check_range(tile.pixels)
            return np.asarray(_count_levels(tile.pixels))

        row = _to_single_row(image.pixels if image.mask is None else image.pixels[image.mask])
        bins = _HistogramBins.for_dtype(row.pixels.dtype)
        counts = np.zeros((1, 3, bins.bin_count), np.int32)
        for tile_counts in self.map_tiles(count_tile, row):
            counts += tile_counts
        pixel_count = row.size[1]
        padding_count = -pixel_count % _choose_tile_width(pixel_count)
        counts[..., bins.margin] -= padding_count  # The padding was counted as black.
        return _fit_histogram(self.frontend, self.variables, counts, bins)

    def apply(self, params: CurveParams, tile: Tile, coordinates: TileCoordinates) -> Array:
        return _tone_tile(self.frontend, self.variables, params, tile.pixels)

    def split(self, size: Size) -> list[TileCoordinates]:
        tile_shape = 1, _choose_tile_width(size[1])
        return split_into_tiles(size, tile_shape, tile_shape)

    def read_tile(self, image: MaskedImage, coordinates: TileCoordinates) -> Tile:
        """Return a view, unless the tile needs padding. Only `fit` checks the range of values."""
        pixels = image.pixels[coordinates.region]
        padding_count = coordinates.tile_shape[1] - pixels.shape[1]
        if padding_count:
            pixels = np.concatenate([pixels, np.zeros((1, padding_count, 3), pixels.dtype)], axis=1)
        return Tile(pixels[None], None)

    def enhance(self, params: CurveParams, image: MaskedImage, output: np.ndarray) -> None:
        super().enhance(params, _to_single_row(image.pixels), output.reshape(1, -1, 3))


class _HistogramBins(NamedTuple):
    """One bin for each level from `-margin` to `white_level + margin`."""

    white_level: int
    margin: int

    @classmethod
    def for_dtype(cls, dtype: np.dtype) -> "_HistogramBins":
        """Floats are quantized to 16 bits, and may lie slightly outside [0, 1]."""
        if jnp.issubdtype(dtype, jnp.floating):
            return cls(65535, round(65536 * RANGE_TOLERANCE))
        return cls(np.iinfo(dtype).max, 0)

    @property
    def bin_count(self) -> int:
        return self.white_level + 1 + 2 * self.margin


def _to_single_row(pixels: np.ndarray) -> MaskedImage:
    return MaskedImage(pixels.reshape(1, -1, 3), None)


def _choose_tile_width(pixel_count: int) -> int:
    """Return one of two widths, so that a small image is not mostly padding."""
    return (
        get_tile_pixel_count() // 16
        if pixel_count < get_tile_pixel_count()
        else 2 * get_tile_pixel_count()
    )


@jit_with_options(persistent=True, single_threaded=True)
def _count_levels(pixels: Array) -> Array:
    bins = _HistogramBins.for_dtype(pixels.dtype)
    levels = jnp.round(to_planes(to_images(pixels)) * bins.white_level)
    return count_bins(to_bin_index(levels + bins.margin, bins.bin_count), bins.bin_count)


@jit_with_options(persistent=True, static_argnums=(0, 3))
def _fit_histogram(
    frontend: GlobalCurve, variables: Variables, counts: Array, bins: _HistogramBins
) -> CurveParams:
    levels = jnp.arange(-bins.margin, bins.white_level + 1 + bins.margin)
    values = jnp.broadcast_to(levels / bins.white_level, counts.shape)
    return cast(CurveParams, frontend.apply(variables, values, counts, method="fit"))


@jit_with_options(persistent=True, single_threaded=True, static_argnums=0)
def _tone_tile(
    frontend: GlobalCurve, variables: Variables, params: CurveParams, pixels: Array
) -> Array:
    images = to_images(pixels)
    planes = cast(Array, frontend.apply(variables, params, to_planes(images), method="tone"))
    return from_images(from_planes(planes, like=images), pixels.dtype)
