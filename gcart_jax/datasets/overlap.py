"""The train/test overlap check. An image is identified by its pixels before any resizing."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from gcart_jax.arrays import to_min_bit_depth
from gcart_jax.errors import OverlapError

MAX_OVERLAP_FRACTION = 0.05
"""Up to this fraction of the scored images is excluded. A larger overlap is an error."""
ORIGINAL_HASHES: dict[int, int] = {}
"""Maps the hash of each resized image that this process has returned to its original's."""


def hash_image(image: np.ndarray) -> int:
    """Return 64 bits that are equal for an 8-bit image and its copy in 16 bits or floats."""
    image = np.ascontiguousarray(to_min_bit_depth(image))
    return int.from_bytes(hashlib.sha256(image.data).digest()[:8], "little")


def resolve_original_hashes(hashes: np.ndarray) -> np.ndarray:
    """Replace each hash that `register_resized_images` has recorded with its original's."""
    return np.array([ORIGINAL_HASHES.get(value, value) for value in hashes.tolist()], np.uint64)


@dataclass(frozen=True, eq=False)
class TrainingImages:
    """The hashes of the images that a set of weights, and all its ancestors, trained on."""

    supervised: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """Images that had a label or a reference, and the references themselves."""
    unsupervised: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    is_complete: bool = True
    """False if the weights, or an ancestor, were stored without their original images' hashes."""
    owner: str = "the scored weights or their ancestors"
    """Names the weights in an error message. It is not stored."""

    def with_owner(self, owner: str) -> "TrainingImages":
        return replace(self, owner=owner)

    def __or__(self, other: "TrainingImages") -> "TrainingImages":
        return TrainingImages(
            np.union1d(self.supervised, other.supervised),
            np.union1d(self.unsupervised, other.unsupervised),
            self.is_complete and other.is_complete,
        )

    @property
    def hashes(self) -> np.ndarray:
        return np.union1d(self.supervised, self.unsupervised)


def find_overlap(example_hashes: np.ndarray, training_hashes: np.ndarray) -> np.ndarray:
    """Return, for each row of `example_hashes`, whether any of its hashes was trained on."""
    return np.asarray(np.isin(example_hashes, training_hashes).any(axis=1))


def check_overlap(
    example_hashes: np.ndarray,
    training_images: TrainingImages,
    description: str,
    keeps_unsupervised: bool = False,
) -> tuple[np.ndarray, int | None]:
    """Select the examples that may be scored.

    Args:
        example_hashes: One row of image hashes for each example.
        training_images: The images that the scored weights trained on.
        description: A plural noun phrase for the examples, such as "test images".
        keeps_unsupervised: Whether examples trained on without supervision are counted but kept.

    Returns:
        The indices of the examples to score, and the number of examples that were trained on.
        That number is None if none was found but `training_images` is incomplete.

    Raises:
        OverlapError: If over `MAX_OVERLAP_FRACTION` of the examples would be excluded.
    """
    is_overlap = is_excluded = find_overlap(example_hashes, training_images.hashes)
    if keeps_unsupervised:
        is_excluded = find_overlap(example_hashes, training_images.supervised)
    if is_excluded.mean() > MAX_OVERLAP_FRACTION:
        raise OverlapError(
            f"{is_excluded.sum():,} of the {len(is_excluded):,} {description} are also training "
            f"images of {training_images.owner}, so the score would be invalid. Score "
            "other images or other weights."
        )
    overlap_count = int(is_overlap.sum())
    is_known = overlap_count or training_images.is_complete
    return np.flatnonzero(~is_excluded), overlap_count if is_known else None
