"""An array-like sequence of images that are decoded on access."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gcart_jax.config.schema import MAX_SIDE
from gcart_jax.datasets.cache import CacheKey
from gcart_jax.datasets.decoding import DecodedImage
from gcart_jax.datasets.overlap import hash_image
from gcart_jax.errors import DatasetError, GcartError, combine_failures
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.runtime.threads import map_in_threads

_VALUES_PER_CHUNK = 2**23
Index = int | slice | np.ndarray


class Chunk(NamedTuple):
    pixels: np.ndarray
    original_hashes: Sequence[int] = ()
    """The hash of each image before resizing, if requested."""


@dataclass(frozen=True, eq=False)
class LazyPixels:
    """Indexing decodes an NHWC array: uint16 if `is_16_bit` or any indexed image is, else uint8."""

    decode: Callable[[int], DecodedImage]
    get_name: Callable[[int], str]
    rows: np.ndarray
    first_row: int
    """The first readable row. Every image must have its shape."""
    image_shape: tuple[int, ...]
    is_16_bit: bool
    cache_key: CacheKey = CacheKey("", "")

    @classmethod
    def from_decoder(
        cls, count: int, decode: Callable[[int], DecodedImage], get_name: Callable[[int], str]
    ) -> "LazyPixels":
        """Wrap `count` rows, taking the shape and dtype from the first readable one."""
        failures = []
        for row in range(count):
            try:
                image = decode(row).pixels
            except GcartError as error:
                failures.append(str(error))
                continue
            if max(image.shape) > MAX_SIDE:
                name = get_name(row)
                raise DatasetError(f"{name} has a side over {MAX_SIDE} pixels, so set data.size")
            return cls(decode, get_name, np.arange(count), row, image.shape, image.itemsize > 1)
        raise combine_failures(failures or ["it contains no images"])

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.image_shape

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Index) -> np.ndarray:
        pixels = self.select(index).load().pixels
        return pixels if np.ndim(self.rows[index]) else pixels[0]

    def select(self, index: Index) -> "LazyPixels":
        return replace(self, rows=np.ravel(self.rows[index]))

    def load(self, hash_originals: bool = False) -> Chunk:
        """Decode all the images into one array."""
        pixels = np.empty(self.shape, "u2" if self.is_16_bit else "u1")
        original_hashes: list[int] = []
        start = 0
        for chunk, chunk_hashes in self.iterate_chunks(hash_originals):
            if chunk.itemsize > pixels.itemsize:
                pixels = convert_bit_depth(pixels, chunk.dtype)
            pixels[start : start + len(chunk)] = convert_bit_depth(chunk, pixels.dtype)
            start += len(chunk)
            original_hashes += chunk_hashes
        return Chunk(pixels, original_hashes)

    def iterate_chunks(self, hash_originals: bool) -> Iterator[Chunk]:
        """Yield the images in chunks. One error at the end names every unreadable file."""
        value_count = math.prod(self.image_shape)
        chunk_size = math.ceil(_VALUES_PER_CHUNK / value_count)
        # Decoding a small image mostly holds the GIL, so more threads would not help.
        shard_count = 1 if value_count < 2**14 else 16
        read_rows = partial(self._read_rows, hash_originals=hash_originals)
        failures: list[str] = []
        for start in range(0, len(self), chunk_size):
            shards = np.array_split(self.rows[start : start + chunk_size], shard_count)
            images, hashes = list[np.ndarray](), list[int]()
            for shard_images, shard_hashes, shard_failures in map_in_threads(read_rows, shards):
                images += shard_images
                hashes += shard_hashes
                failures += shard_failures
            if not failures:
                is_16_bit = self.is_16_bit or any(image.itemsize > 1 for image in images)
                dtype = "u2" if is_16_bit else "u1"
                yield Chunk(np.stack([convert_bit_depth(image, dtype) for image in images]), hashes)
        if failures:
            raise combine_failures(failures)

    def _read_rows(
        self, rows: np.ndarray, hash_originals: bool
    ) -> tuple[list[np.ndarray], list[int], list[str]]:
        """Return the images, their originals' hashes and the errors of the unreadable files."""
        images, hashes, failures = [], [], []
        for row in rows.tolist():
            try:
                image, get_original = self.decode(row)
                if hash_originals:
                    hashes.append(hash_image(get_original()))
            except GcartError as error:
                failures.append(str(error))
                continue
            if image.shape != self.image_shape:
                actual, expected = (f"{w}x{h}" for h, w, _ in (image.shape, self.image_shape))
                raise DatasetError(
                    f"{self.get_name(row)} is {actual} but {self.get_name(self.first_row)} is "
                    f"{expected}. To resize images, set data.size, as in --data.size '[224, 224]'."
                )
            images.append(image)
        return images, hashes, failures
