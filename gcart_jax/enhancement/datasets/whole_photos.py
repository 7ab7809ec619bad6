"""A dataset of uncropped photos, padded so that a training step compiles at most twice."""

import functools
from dataclasses import dataclass

import numpy as np

from gcart_jax.arrays import PaddedPhotos
from gcart_jax.config.enhancer import MIN_PHOTO_SIDE
from gcart_jax.enhancement.datasets.crops import CropDataset
from gcart_jax.errors import DatasetError
from gcart_jax.image_io.bit_depth import convert_bit_depth


@dataclass(frozen=True, eq=False)
class WholePhotoDataset(CropDataset):
    """Photos padded to one shape. At batch size 1, portrait photos have a separate shape."""

    batch_size: int = 1

    def describe_epoch(self) -> str:
        padded_shapes = " or ".join(
            f"{width}x{height}" for height, width in {*self._padded_shapes.values()}
        )
        return f"{len(self):,} whole photos per epoch, padded to {padded_shapes}"

    def read(self, rows: np.ndarray, epoch: int) -> PaddedPhotos:
        photos = [
            self._get_photo((epoch * len(self) + int(row)) % len(self.photos)) for row in rows
        ]
        padded_shape = self._padded_shapes[self._is_portrait(photos[0].shape)]
        pixels = np.zeros((len(photos), *padded_shape, 3), self._dtype)
        mask = np.zeros(pixels.shape[:3], bool)
        for index, photo in enumerate(photos):
            region = index, slice(photo.shape[0]), slice(photo.shape[1])
            pixels[region] = convert_bit_depth(photo, self._dtype)
            mask[region] = True
        return PaddedPhotos(pixels, mask)

    @functools.cached_property
    def _padded_shapes(self) -> dict[bool, tuple[int, int]]:
        padded_shapes: dict[bool, tuple[int, int]] = {}
        for summary in self._summaries:
            is_portrait = self._is_portrait(summary.shape)
            height, width = padded_shapes.get(is_portrait, (0, 0))
            padded_shapes[is_portrait] = max(height, summary.shape[0]), max(width, summary.shape[1])
        return padded_shapes

    def _is_portrait(self, shape: tuple[int, ...]) -> bool:
        return self.batch_size == 1 and shape[0] > shape[1]

    def _load_photo(self, row: int) -> np.ndarray:
        photo = super()._load_photo(row)
        if min(photo.shape[:2]) < MIN_PHOTO_SIDE:
            name = "An image" if isinstance(self.photos, np.ndarray) else self.photos[row]
            raise DatasetError(
                f"{name} is {photo.shape[1]}x{photo.shape[0]}. Without data.size, each side must "
                f"be at least {MIN_PHOTO_SIDE} pixels."
            )
        return photo
