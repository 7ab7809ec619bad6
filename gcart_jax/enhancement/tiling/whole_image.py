"""Front-ends on whole images, which takes one compilation for each image size."""

from typing import cast

from jaxtyping import Array

from gcart_jax.arrays import Variables, validate_range
from gcart_jax.enhancement.tiling.tiler import (
    MaskedImage,
    Size,
    Tile,
    TileCoordinates,
    Tiler,
    split_into_tiles,
)
from gcart_jax.frontends.base import Frontend
from gcart_jax.runtime.compilation import jit_with_options


class WholeImageTiler(Tiler[Frontend, None]):
    """Treats the image as one tile, for a front-end whose structure is unknown."""

    def fit(self, image: MaskedImage) -> None:
        return None

    def apply(self, params: None, tile: Tile, coordinates: TileCoordinates) -> Array:
        return enhance_batch(self.frontend, self.variables, tile.pixels, tile.mask)

    def split(self, size: Size) -> list[TileCoordinates]:
        return split_into_tiles(size, size, size)

    def read_tile(self, image: MaskedImage, coordinates: TileCoordinates) -> Tile:
        return Tile(
            validate_range(image.pixels)[None], None if image.mask is None else image.mask[None]
        )


def _enhance_batch(
    frontend: Frontend, variables: Variables, batch: Array, mask: Array | None = None
) -> Array:
    """Return the corrected NHWC `batch`, in its dtype."""
    return cast(Array, frontend.apply(variables, batch, mask, method="enhance_pixels"))


enhance_batch = jit_with_options(persistent=True, shape_argument_index=2, static_argnums=0)(
    _enhance_batch
)
enhance_batch_single_threaded = jit_with_options(
    persistent=True, single_threaded=True, shape_argument_index=2, static_argnums=0
)(_enhance_batch)
