"""The tiling interface: `fit(image)` once, and then `apply(params, tile, coordinates)` per tile."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import Variables, validate_range
from gcart_jax.frontends.base import Frontend
from gcart_jax.frontends.sampled_correction import TILE_ALIGNMENT
from gcart_jax.runtime.batch_map import map_tiles_parallel
from gcart_jax.runtime.batching import get_tile_pixel_count

Size = tuple[int, int]
"""Height and width."""
FrontendT = TypeVar("FrontendT", bound=Frontend)
ParamsT = TypeVar("ParamsT")
ResultT = TypeVar("ResultT")


class MaskedImage(NamedTuple):
    """HWC pixels, and an optional HW mask of those that count toward the statistics."""

    pixels: np.ndarray
    mask: np.ndarray | None

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]


class Tile(NamedTuple):
    """A part of an image as a batch of one, with its halo, and zero-padded to a fixed shape."""

    pixels: np.ndarray
    mask: np.ndarray | None


class TileCoordinates(NamedTuple):
    """Where a tile lies in its image. No field includes the halo."""

    region: tuple[slice, slice]
    """The rows and columns of the image that the tile covers."""
    tile_shape: Size
    """The tile's padded size, which is at least that of `region`."""
    image_size: Size

    @property
    def extent(self) -> np.ndarray:
        """The height and width of `region`."""
        return np.array([span.stop - span.start for span in self.region], np.int32)

    def get_indices(self, axis: int) -> np.ndarray:
        """Return the image index of each of the tile's rows or columns, padding included."""
        start = self.region[axis].start
        return np.arange(start, start + self.tile_shape[axis])


@dataclass(frozen=True)
class Tiler(ABC, Generic[FrontendT, ParamsT]):
    """Runs one kind of front-end on an image of any size, with the result of running it whole."""

    frontend: FrontendT
    variables: Variables

    masks_padding: ClassVar[bool] = False
    """Whether tiles of an image without a mask get one too, which is False on the padding."""

    @property
    def halo(self) -> int:
        """The extra pixels that a tile has on every side."""
        return 0

    @abstractmethod
    def fit(self, image: MaskedImage) -> ParamsT:
        """Compute everything that depends on the whole image.

        Args:
            image: The image and its mask.

        Returns:
            A pytree of float arrays, which a video stream may interpolate between frames.

        Raises:
            GcartError: If float pixels lie far outside [0, 1].
        """

    @abstractmethod
    def apply(
        self, params: ParamsT, tile: Tile, coordinates: TileCoordinates
    ) -> Array | np.ndarray:
        """Correct one tile. Several threads call this concurrently.

        Args:
            params: The result of `fit`, after `prepare_params`.
            tile: The result of `read_tile`.
            coordinates: The tile's position in the image.

        Returns:
            A batch of one in the tile's dtype, starting at the corner of `coordinates.region`.
        """

    @abstractmethod
    def split(self, size: Size) -> list[TileCoordinates]:
        """Return disjoint tiles that cover an image of `size`."""

    def prepare_params(self, params: ParamsT) -> ParamsT:
        """Convert `params`, once per image, to a layout that `apply` reads faster."""
        return params

    def read_tile(self, image: MaskedImage, coordinates: TileCoordinates) -> Tile:
        """Copy a tile and its halo out of `image`, and check the range of its values."""
        mask = image.mask
        if mask is None and self.masks_padding:
            mask = np.broadcast_to(True, image.size)
        return Tile(
            _copy_padded(image.pixels, coordinates, self.halo),
            None if mask is None else _copy_padded(mask, coordinates, self.halo),
        )

    def map_tiles(
        self, function: Callable[[Tile, TileCoordinates], ResultT], image: MaskedImage
    ) -> list[ResultT]:
        """Call `function` on each tile of `image`, in parallel."""

        def process(coordinates: TileCoordinates) -> ResultT:
            return function(self.read_tile(image, coordinates), coordinates)

        return list(map_tiles_parallel(process, self.split(image.size)))

    def enhance(self, params: ParamsT, image: MaskedImage, output: np.ndarray) -> None:
        """Correct every tile of an image.

        Args:
            params: The result of `fit`, for this image or for a similar one.
            image: The image and its mask.
            output: A contiguous array like `image.pixels`, which receives the result.

        Raises:
            GcartError: If `read_tile` finds float pixels far outside [0, 1].
        """
        params = self.prepare_params(params)

        def write_tile(tile: Tile, coordinates: TileCoordinates) -> None:
            destination = output[coordinates.region]
            height, width, _ = destination.shape
            destination[:] = np.asarray(self.apply(params, tile, coordinates))[0, :height, :width]

        self.map_tiles(write_tile, image)


def split_into_tiles(size: Size, stride: Size, tile_shape: Size) -> list[TileCoordinates]:
    """Cover an image of `size` with regions of at most `stride`, in row-major order."""
    height, width = size
    row_stride, column_stride = stride
    rows = [slice(y, min(y + row_stride, height)) for y in range(0, height, row_stride)]
    columns = [slice(x, min(x + column_stride, width)) for x in range(0, width, column_stride)]
    return [TileCoordinates((row, column), tile_shape, size) for row in rows for column in columns]


def choose_square_shape(size: Size) -> Size:
    """Return one of two square tile shapes, so that a small image is not mostly padding."""
    side = math.isqrt(get_tile_pixel_count() // 2)
    if min(size) <= side // 2:
        side //= 4
    side = max(side - side % TILE_ALIGNMENT, TILE_ALIGNMENT)
    return side, side


def _copy_padded(array: np.ndarray, coordinates: TileCoordinates, halo: int) -> np.ndarray:
    """Return the tile's part of `array` with its halo, zero-padded, as a batch of one."""
    shape = [length + 2 * halo for length in coordinates.tile_shape]
    padded = _allocate_aligned((1, *shape, *array.shape[2:]), array.dtype)
    spans = [slice(max(span.start - halo, 0), span.stop + halo) for span in coordinates.region]
    source = validate_range(array[tuple(spans)])
    top, left = (max(halo - span.start, 0) for span in coordinates.region)
    bottom = top + source.shape[0]
    right = left + source.shape[1]
    padded[0, top:bottom, left:right] = source
    padded[0, :top] = padded[0, bottom:] = padded[0, :, :left] = padded[0, :, right:] = 0
    return padded


def _allocate_aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an uninitialized array at a 64-byte boundary, which XLA reads without a copy."""
    buffer = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer.data, -buffer.ctypes.data % 64)
