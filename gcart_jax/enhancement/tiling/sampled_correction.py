"""Tiling of a `SampledCorrection`, which is fitted to samples and applied in subtiles."""

from typing import cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import Variables
from gcart_jax.enhancement.tiling.subtiles import Subtile, SubtileLayout
from gcart_jax.enhancement.tiling.tiler import MaskedImage, Size, Tile, TileCoordinates, Tiler
from gcart_jax.frontends.base import CurveParams
from gcart_jax.frontends.sampled_correction import Sample, SampledCorrection
from gcart_jax.ops.grids import NormalizedCoordinates
from gcart_jax.runtime.compilation import jit_with_options


class SampledCorrectionTiler(Tiler[SampledCorrection, CurveParams]):
    """Processes only the mask's bounding box, so that black bars do not shift the coordinates."""

    masks_padding = True

    @property
    def halo(self) -> int:
        return self.frontend.halo

    def fit(self, image: MaskedImage) -> CurveParams:
        cropped, _ = _crop_to_mask(image)
        mask = None if cropped.mask is None else cropped.mask[None]
        samples = self.frontend.gather_samples(cropped.pixels[None], mask, cropped.size)
        return _fit_samples(self.frontend, self.variables, samples)

    def apply(self, params: CurveParams, tile: Tile, coordinates: TileCoordinates) -> Array:
        layout = SubtileLayout.for_image(coordinates.image_size)
        positions = _normalize(coordinates, axis=0), _normalize(coordinates, axis=1)
        return _correct_tile(
            self.frontend, layout, params, tile.pixels, tile.mask, positions, coordinates.extent
        )

    def split(self, size: Size) -> list[TileCoordinates]:
        return SubtileLayout.for_image(size).split(size)

    def enhance(self, params: CurveParams, image: MaskedImage, output: np.ndarray) -> None:
        cropped, bounding_box = _crop_to_mask(image)
        if cropped.size != image.size:
            output[:] = image.pixels
        super().enhance(params, cropped, output[bounding_box])


def _crop_to_mask(image: MaskedImage) -> tuple[MaskedImage, tuple[slice, slice]]:
    """Return `image` cropped to its mask's bounding box, and that box."""
    if image.mask is None or not image.mask.any():
        return image, np.s_[:, :]
    rows = np.flatnonzero(image.mask.any(axis=1))
    columns = np.flatnonzero(image.mask.any(axis=0))
    bounding_box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return MaskedImage(image.pixels[bounding_box], image.mask[bounding_box]), bounding_box


def _normalize(coordinates: TileCoordinates, axis: int) -> np.ndarray:
    """Return the tile's pixel centers in [0, 1] along `axis`. Padding repeats the last one."""
    length = coordinates.image_size[axis]
    indices = np.minimum(coordinates.get_indices(axis), length - 1)
    return (indices.astype(np.float32) + 0.5) / length


@jit_with_options(persistent=True, single_threaded=True, static_argnums=0)
def _fit_samples(
    frontend: SampledCorrection, variables: Variables, samples: list[Sample]
) -> CurveParams:
    return cast(CurveParams, frontend.apply(variables, samples, method="fit_pixels"))


@jit_with_options(persistent=True, single_threaded=True, static_argnums=(0, 1))
def _correct_tile(
    frontend: SampledCorrection,
    layout: SubtileLayout,
    params: CurveParams,
    pixels: Array,
    mask: Array,
    positions: NormalizedCoordinates,
    extent: Array,
) -> Array:
    def correct_subtile(subtile: Subtile) -> Array:
        corrected = frontend.apply(
            {},
            params,
            subtile.crop(pixels, frontend.halo),
            subtile.crop(mask, frontend.halo).astype(jnp.float32),
            (subtile.crop_axis(0, positions[0]), subtile.crop_axis(1, positions[1])),
            method="correct_pixels",
        )
        return cast(Array, corrected)

    return layout.map(correct_subtile, pixels.dtype, extent)
