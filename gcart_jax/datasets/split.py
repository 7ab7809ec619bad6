"""A split: labeled images, held in memory or decoded on access."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gcart_jax.datasets.bit_depth import BitDepth, find_max_value, scale_to_full_range
from gcart_jax.datasets.decoding import Decoder
from gcart_jax.datasets.lazy_pixels import Chunk, Index, LazyPixels
from gcart_jax.datasets.overlap import (
    TrainingImages,
    check_overlap,
    hash_image,
    resolve_original_hashes,
)
from gcart_jax.errors import DatasetError


class UnlabeledSplitError(DatasetError):
    """A split has images but no labels, like the test set of a competition."""


@dataclass(frozen=True, eq=False)
class Split:
    """Images of one size: `pixels` is (count, height, width, 3), and `labels` index `classes`."""

    name: str
    pixels: np.ndarray | LazyPixels
    labels: np.ndarray
    classes: tuple[str, ...]
    original_hashes: np.ndarray | None = None
    """The hash of each image before resizing, if `pixels` is an array of resized images."""
    source_classes: tuple[str, ...] | None = None
    """`classes` as the source spells them. Stored runs' fingerprints include that spelling."""
    selected_rows: np.ndarray | None = None

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.pixels) or not len(self.labels):
            raise DatasetError(f"it has {len(self.pixels)} images and {len(self.labels)} labels")
        invalid = self.labels[(self.labels < 0) | (self.labels >= len(self.classes))]
        if len(invalid):
            raise DatasetError(f"label {invalid[0]} is outside its {len(self.classes)} classes")
        object.__setattr__(self, "labels", self.labels.astype(np.int32))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def image_size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[2]

    @property
    def source_rows(self) -> np.ndarray:
        """Each image's index in the source's whole split."""
        return np.arange(len(self)) if self.selected_rows is None else self.selected_rows

    @property
    def fingerprint(self) -> str:
        """A digest of the pixels, labels and class names, independent of the file format."""
        return str(self._summary["fingerprint"])

    @property
    def hashes(self) -> np.ndarray:
        """A (count, 2) array with each image's hash before and after resizing."""
        hashes = self._summary["hashes"]
        originals = self._summary.get("original_hashes", self.original_hashes)
        originals = resolve_original_hashes(hashes if originals is None else originals)
        return np.stack([originals, hashes], axis=1)

    @property
    def max_value(self) -> int | None:
        """The largest value in the 16-bit images, or None if all images are 8-bit."""
        return max(self._summary["max_values"].tolist(), default=None)

    def read(self, index: Index, depth: BitDepth | None) -> np.ndarray:
        """Return the images at `index`, at full range, in one dtype for every `index`."""
        pixels = self.pixels
        if isinstance(pixels, LazyPixels):
            pixels = replace(pixels, is_16_bit=self.max_value is not None)
        return scale_to_full_range(pixels[index], depth)

    def remove_overlap(self, training_images: TrainingImages) -> tuple["Split", int | None]:
        """Return the images that were not trained on, and `check_overlap`'s count of the rest."""
        indices, count = check_overlap(self.hashes, training_images, f"{self.name} images")
        return self.take(indices) if count else self, count

    def take_subset(self, count: int | None, spread: bool = True) -> "Split":
        """Return at most `count` images, as `partition_split` selects them."""
        if count is None or count >= len(self):
            return self
        from gcart_jax.datasets.subsets import partition_split

        return partition_split(self, count, spread)[0]

    def take(self, indices: np.ndarray) -> "Split":
        """Return the images at `indices`, in their original order."""
        from gcart_jax.datasets.subsets import select_rows

        return select_rows(self, np.sort(indices))

    def align_to_model(self, classes: Sequence[str], image_size: Sequence[int]) -> "Split":
        """Check the model's `image_size`, and make the labels index the model's `classes`."""
        if self.image_size != tuple(image_size):
            actual, expected = (f"{size[1]}x{size[0]}" for size in (self.image_size, image_size))
            raise DatasetError(
                f"The {self.name} images are {actual}, but training uses {expected}. "
                "Train with data.size to resize them."
            )
        if tuple(classes) == self.classes:
            return self
        from gcart_jax.datasets.class_mapping import remap_labels

        labels = remap_labels(self, classes)
        return replace(self, labels=labels, classes=tuple(classes), source_classes=None)

    @cached_property
    def _summary(self) -> dict[str, np.ndarray]:
        """The result of one pass over the pixels, which also detects every unreadable file."""
        header = repr((self.pixels.shape, self.source_classes or self.classes)).encode()
        if isinstance(self.pixels, LazyPixels):
            from gcart_jax.datasets.streaming import summarize_stream

            return summarize_stream(self.pixels, header, self.labels)
        return summarize_chunks([Chunk(self.pixels)], header, self.labels)


class EncodedSplit(NamedTuple):
    """A split that has been located on disk but not decoded."""

    files: list[Path]
    open: Callable[[Decoder], Split]
    get_file_name: Callable[[int], str] | None = None


def summarize_chunks(
    chunks: Iterable[Chunk], header: bytes, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute a split's fingerprint, image hashes and 16-bit maxima."""
    digest = hashlib.sha256(header)
    hashes, original_hashes, max_values = list[int](), list[int](), list[int]()
    for chunk in chunks:
        digest.update(np.ascontiguousarray(chunk.pixels).data)
        hashes += map(hash_image, chunk.pixels)
        original_hashes += chunk.original_hashes
        max_value = find_max_value(chunk.pixels)
        if max_value is not None:
            max_values.append(max_value)
    digest.update(labels.tobytes())
    summary = {
        "fingerprint": np.array(digest.hexdigest()[:16]),
        "hashes": np.array(hashes, np.uint64),
        "max_values": np.array(max_values, np.int64),
    }
    if original_hashes:
        summary["original_hashes"] = np.array(original_hashes, np.uint64)
    return summary
