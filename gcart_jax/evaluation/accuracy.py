"""Top-1 accuracy over a split, on clean images and at every severity of a suite."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import jax
import numpy as np

from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError, ModelError
from gcart_jax.evaluation.predictors import Predictor
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.step import Batch, CorruptionSelection, Counts, Predictions
from gcart_jax.evaluation.suites import Suite
from gcart_jax.runtime.batching import get_inference_batch_size


class Accuracies(NamedTuple):
    """Percentages, each over every image of the split."""

    clean: float
    corruptions: dict[str, list[float]]


class SplitPredictions(NamedTuple):
    """The fields of `Predictions` for a whole split, as host arrays of shape (cell, image)."""

    split: Split
    cells: list[tuple[str, int]]
    """Each cell's corruption and its severity from 1. The clean images are ("clean", 0)."""
    outputs: np.ndarray
    confidences: np.ndarray


PredictionsCallback = Callable[[SplitPredictions], None] | None


def compute_mean_accuracy(corruptions: dict[str, list[float]]) -> float | None:
    """Return the mean over all corruptions and severities, or None for an empty suite."""
    accuracies = [accuracy for row in corruptions.values() for accuracy in row]
    return fmean(accuracies) if accuracies else None


def compute_accuracies(
    predictor: Predictor,
    split: Split,
    suite: Suite,
    batch_size: int | None = None,
    on_progress: ProgressCallback = lambda *_: None,
    bit_depth: BitDepth | None = None,
    class_outputs: Sequence[int] | None = None,
    on_predictions: PredictionsCallback = None,
    shuffle: bool = False,
) -> Accuracies:
    """Run the evaluation step once for each batch and corruption, and read the counts at the end.

    Args:
        predictor: The model.
        split: The images and their labels.
        suite: The corruptions.
        batch_size: The maximum number of images in one forward pass, over all vmapped severities.
        on_progress: Called with the number of scored images and `len(split)`.
        bit_depth: The number of significant bits of 16-bit images.
        class_outputs: The index of the output for each class. By default, output i is class i.
        on_predictions: Called once, with every image's prediction in every cell.
        shuffle: Whether to batch the images in a fixed random order, instead of the split's.

    Returns:
        The accuracy on the clean images, and at each severity of each corruption.

    Raises:
        ConfigError: If `batch_size` is below 1.
        ModelError: If a logit is NaN or infinite.
    """
    corruptions = tuple(suite.values())
    selections = [CorruptionSelection.select((), 0, [0])] + [
        CorruptionSelection.select(corruptions, index, range(len(corruption.strengths)))
        for index, corruption in enumerate(corruptions, start=1)
    ]
    severity_count = max(len(selection.severities) for selection in selections)
    chunk_size, image_count = plan_batches(
        split, batch_size, severity_count if predictor.supports_vmap else 1
    )
    labels = split.labels if class_outputs is None else np.asarray(class_outputs)[split.labels]
    totals = [Counts.zeros(len(selection.severities)) for selection in selections]
    order = np.random.RandomState(0).permutation(len(split)) if shuffle else np.arange(len(split))
    batch_predictions: list[list[Predictions]] = []
    for start in range(0, len(split), image_count):
        indices = order[start : start + image_count]
        batch = Batch.pad(split.read(indices, bit_depth), labels[indices], indices, image_count)
        # Waiting for the previous batch bounds the dispatch queue, and so the memory.
        jax.block_until_ready(totals)
        on_progress(start, len(split))
        outputs = (
            predictor.score_batch(batch, selection, counts, chunk_size)
            for selection, counts in zip(selections, totals, strict=True)
        )
        predictions, totals = map(list, zip(*outputs, strict=True))
        if on_predictions:  # Only the previous batch is complete, so only it is copied to the host.
            batch_predictions[-1:] = jax.device_get(batch_predictions[-1:])
            batch_predictions.append(predictions)
    totals = jax.device_get(totals)
    on_progress(len(split), len(split))
    for counts in totals:
        check_finite(counts)
    if on_predictions:
        cells = [(name, index + 1) for name in suite for index in range(len(suite[name].strengths))]
        arrays = (
            np.hstack([np.vstack([step[field] for step in steps]) for steps in batch_predictions])
            for field in range(len(Predictions._fields))
        )
        arrays = (array[:, np.argsort(order)] for array in arrays)
        on_predictions(SplitPredictions(split, [("clean", 0), *cells], *arrays))
    (clean,), *corrupted = ((100.0 * counts.correct / len(split)).tolist() for counts in totals)
    return Accuracies(clean, dict(zip(suite, corrupted, strict=True)))


def plan_batches(split: Split, batch_size: int | None, severity_count: int) -> tuple[int, int]:
    """Divide a forward pass of `batch_size` images into vmapped severities and distinct images.

    The chunk size divides `severity_count`, since a remainder would compile the model again.
    The image count minimizes padding, and is a multiple of the device count.
    """
    device_count = jax.device_count()
    if batch_size is None:
        batch_size = device_count * get_inference_batch_size(*split.image_size)
    if batch_size < 1:
        raise ConfigError(f"batch_size must be at least 1, got {batch_size}.")
    max_chunk_size = max(1, batch_size // device_count)
    chunk_size = max(
        size
        for size in range(1, min(severity_count, max_chunk_size) + 1)
        if severity_count % size == 0
    )
    batch_count = math.ceil(len(split) / (batch_size // chunk_size))
    image_count = math.ceil(len(split) / batch_count)
    return chunk_size, image_count + -image_count % device_count


def check_finite(counts: Counts) -> None:
    """Raise `ModelError` if any counted image had a NaN or infinite logit."""
    if np.any(counts.nonfinite):
        raise ModelError("The model returned NaN or infinite logits, so its accuracy is undefined.")
