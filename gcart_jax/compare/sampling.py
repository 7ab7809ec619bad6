"""The batches of a comparison, and the (corruption, severity) cells of each batch."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcart_jax.evaluation.suites import Suite

_DEFAULT_PIXEL_COUNT = 250 * 224**2
_MIN_DEFAULT_IMAGE_COUNT = 100
_MAX_DEFAULT_IMAGE_COUNT = 2000
_MAX_PIXELS_PER_BATCH = 2**19
_BATCHES_PER_CYCLE = 5  # The number of severities of a built-in corruption.


class Cell(NamedTuple):
    """One corruption at one severity, or the clean images."""

    corruption: str
    severity_index: int


@dataclass(frozen=True)
class SamplingPlan:
    """Which images are scored on which cells."""

    suite: Suite
    severities: tuple[int, ...]
    """The requested severities, counted from 1. Empty selects all of them."""
    is_sampled: bool
    """Whether each image gets each corruption at only one severity."""
    batches: list[np.ndarray]
    """The image indices of each batch. The first batch is the largest."""

    @property
    def cells(self) -> list[Cell]:
        """The clean cell, followed by each corruption at each severity."""
        corrupted_cells = [
            Cell(name, severity_index)
            for name, corruption in self.suite.items()
            for severity_index in range(len(corruption.strengths))
        ]
        return [Cell("clean", 0), *corrupted_cells]

    def select_cells(self, batch_index: int) -> list[int]:
        """Return the indices into `cells` that a batch is scored on, starting with 0 (clean)."""

        def is_selected(cell: Cell) -> bool:
            if self.is_sampled:
                offset = batch_index + list(self.suite).index(cell.corruption)
                return cell.severity_index == offset % len(self.suite[cell.corruption].strengths)
            return not self.severities or cell.severity_index + 1 in self.severities

        return [index for index, cell in enumerate(self.cells) if index == 0 or is_selected(cell)]


def get_default_image_count(image_size: tuple[int, int]) -> int:
    """Return the number of images that are scored without `--data.test_limit`."""
    image_count = _DEFAULT_PIXEL_COUNT // math.prod(image_size)
    return min(max(image_count, _MIN_DEFAULT_IMAGE_COUNT), _MAX_DEFAULT_IMAGE_COUNT)


def plan_sampling(
    image_count: int,
    image_size: tuple[int, int],
    suite: Suite,
    severities: tuple[int, ...] = (),
    batch_size: int | None = None,
) -> SamplingPlan:
    """Shuffle the images into batches, and decide whether to sample the severities.

    Sampled severities cycle from batch to batch. The batch count is then a multiple of the cycle's
    length, so that each severity gets an equal fraction of the images.

    Args:
        image_count: The number of images.
        image_size: Their (height, width).
        suite: The corruptions.
        severities: The requested severities, from 1. If empty, a small set is scored at every
            severity, and a large set is sampled.
        batch_size: The maximum number of images in a batch. By default it depends on `image_size`.

    Returns:
        The plan, which depends only on the arguments.
    """
    is_small = _BATCHES_PER_CYCLE * image_count <= get_default_image_count(image_size)
    is_sampled = bool(suite) and not severities and not is_small
    cycle_length = _BATCHES_PER_CYCLE if is_sampled else 1
    batch_size = batch_size or max(_MAX_PIXELS_PER_BATCH // math.prod(image_size), 1)
    batch_count = cycle_length * math.ceil(image_count / (cycle_length * batch_size))
    shuffled_indices = np.random.RandomState(0).permutation(image_count)
    batches = np.array_split(shuffled_indices, min(batch_count, image_count))
    return SamplingPlan(suite, severities, is_sampled, batches)
