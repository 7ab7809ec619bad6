"""A dataset of random crops, for enhancers that train without references."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.datasets.cache import digest_files
from gcart_jax.datasets.decoding import decode_image
from gcart_jax.datasets.overlap import hash_image, resolve_original_hashes
from gcart_jax.enhancement.datasets.exposure import check_well_exposed
from gcart_jax.errors import GcartError, combine_failures, wrap_errors
from gcart_jax.frontends.thumbnails import get_evenly_spaced_indices
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.image_io.decode import read_file
from gcart_jax.image_io.resize import apply_resampling
from gcart_jax.runtime.threads import map_in_threads

_MAX_CACHED_PIXELS = 2**29  # The approximate capacity of the cache of decoded photos.


class _Summary(NamedTuple):
    hash: int
    dtype: np.dtype
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class CropDataset:
    """Random crops, taken from the photos in round-robin order.

    Attributes:
        photos: The files, or an NHWC array. A subclass may hold other records.
        config: The crop size, the number of crops per epoch and the scale of the photos.
        seed: With the epoch and the row, it determines each crop.
    """

    photos: Sequence[Any] | np.ndarray
    config: PhotosConfig
    seed: int

    def describe(self) -> str:
        return f"{len(self.photos):,} photos"

    def describe_epoch(self) -> str:
        return f"{len(self):,} crops of {self.size[1]}x{self.size[0]} per epoch"

    def __len__(self) -> int:
        return self.config.crops or len(self.photos)

    @property
    def size(self) -> tuple[int, int]:
        assert self.config.size is not None
        return self.config.size

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the files, or of the downscaled pixels of an array."""
        if isinstance(self.photos, np.ndarray):
            hashes = np.array([summary.hash for summary in self._summaries], np.uint64)
            return hashlib.sha256(hashes.data).hexdigest()[:16]
        with wrap_errors("Cannot read a photo", OSError):
            return digest_files(Path(self.config.source), self.photos)[:16]

    @property
    def hashes(self) -> np.ndarray:
        """One row for each photo, with the hash of its original pixels."""
        if isinstance(self.photos, np.ndarray):
            hashes = np.fromiter(map(hash_image, self.photos), np.uint64)
            return resolve_original_hashes(hashes)[:, None]
        self._summaries  # noqa: B018  (It decodes every file.)
        return np.array([[self._file_hashes[path]] for path in self.photos], np.uint64)

    def read(self, rows: np.ndarray, epoch: int) -> Any:
        """Return the examples `rows` of `epoch` as an NHWC array. A subclass returns a pytree."""
        crops = (self._sample_crop(epoch * len(self) + int(row)) for row in rows)
        return np.stack([convert_bit_depth(crop, self._dtype) for crop in crops])

    def check_exposure(self) -> None:
        """Raise `DatasetError` if these are night photos, for an objective that degrades them."""
        self._summaries  # noqa: B018  (It reports every unreadable file in one error.)
        advice = "Pass daylight photos as --data.source."
        check_well_exposed(self._get_photo, len(self.photos), "The training photos", advice)

    @functools.cached_property
    def _dtype(self) -> np.dtype:
        return max(summary.dtype for summary in self._summaries)

    @functools.cached_property
    def _summaries(self) -> list[_Summary]:
        """Decode every photo once, so that an unreadable one fails before training starts."""

        def summarize_photo(row: int) -> _Summary | str:
            try:
                photo = self._get_photo(row)
            except GcartError as error:
                return str(error)
            return _Summary(hash_image(photo), photo.dtype, photo.shape)

        results = list(map_in_threads(summarize_photo, range(len(self.photos))))
        failures = [result for result in results if isinstance(result, str)]
        if failures:
            raise combine_failures(failures)
        return results

    def _sample_crop(self, example_index: int) -> np.ndarray:
        photo = self._get_photo(example_index % len(self.photos))
        size = self.size
        # NumPy keeps RandomState's stream fixed, so a run resumes identically in any version.
        random = np.random.RandomState([self.seed, *divmod(example_index, 2**32)])
        if self.config.least_view:
            return self._sample_view(photo, random.random_sample(4).tolist())
        top, left = random.randint(np.subtract(photo.shape[:2], size) + 1)
        return photo[top : top + size[0], left : left + size[1]]

    def _sample_view(self, photo: np.ndarray, draws: Sequence[float]) -> np.ndarray:
        """Sample an even grid of pixels from the window that four `draws` in [0, 1) define."""
        min_fraction = self.config.least_view
        for axis, point_count in enumerate(self.size):
            length = photo.shape[axis]
            span_draw, start_draw = draws[2 * axis : 2 * axis + 2]
            span = point_count
            if min_fraction:
                span = round(length * (min_fraction + (1 - min_fraction) * span_draw))
            start = int(start_draw * (length - span + 1))
            photo = photo.take(start + get_evenly_spaced_indices(span, point_count), axis)
        return photo

    @functools.cached_property
    def _get_photo(self) -> "functools._lru_cache_wrapper[np.ndarray]":
        side = self.config.shorter_side
        return functools.lru_cache(_MAX_CACHED_PIXELS // (2 * side**2))(self._load_photo)

    def _load_photo(self, row: int) -> np.ndarray:
        photo = self.photos[row]
        return (
            self._read_file(photo)
            if isinstance(photo, Path)
            else _rescale_photo(photo, self.config)
        )

    @functools.cached_property
    def _file_hashes(self) -> dict[Path, int]:
        return {}

    def _read_file(self, path: Path) -> np.ndarray:
        """Return a file's rescaled pixels. The first read also records the original's hash."""
        min_side = 2 * max(self.config.shorter_side, *self.config.size or (1, 1))
        image = decode_image(str(path), read_file(path), min_side)
        if path not in self._file_hashes:
            self._file_hashes[path] = hash_image(image.get_original())
        return _rescale_photo(image.pixels, self.config)


def _rescale_photo(photo: np.ndarray, config: PhotosConfig) -> np.ndarray:
    """Rescale to at most `shorter_side` but at least the crop size, and transpose if needed."""
    crop_size = config.size or (1, 1)
    crop_short, crop_long = sorted(crop_size)
    photo_short, photo_long = sorted(photo.shape[:2])
    factor = min(1, config.shorter_side / photo_short)
    factor = max(factor, crop_short / photo_short, crop_long / photo_long)
    size = round(photo.shape[1] * factor), round(photo.shape[0] * factor)
    photo = apply_resampling(
        photo, lambda image: image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    )
    fits = np.greater_equal(photo.shape[:2], crop_size).all()
    return photo if fits else photo.swapaxes(0, 1)
