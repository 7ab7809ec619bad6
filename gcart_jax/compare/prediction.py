"""Each method's top-1 prediction for each image and cell, with progress saved for resuming.

The evaluation step is the one that `evaluation/accuracy.py` runs. That module keeps only counts,
whereas paired intervals need the prediction for each image.
"""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path

import jax
import numpy as np

from gcart_jax.compare.frontend_predictor import build_frontend_predictor
from gcart_jax.compare.inputs import ComparisonInputs
from gcart_jax.compare.sampling import SamplingPlan
from gcart_jax.compare.statistics import NOT_SCORED
from gcart_jax.config.registry import SUITES
from gcart_jax.errors import GcartError
from gcart_jax.evaluation.accuracy import check_finite
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.step import Batch, CorruptionSelection, Counts
from gcart_jax.runtime.atomic_write import open_atomic
from gcart_jax.runtime.files import get_cache_directory

_log = logging.getLogger(__name__)


def get_progress_path(
    inputs: ComparisonInputs, plan: SamplingPlan, sample_scores: np.ndarray
) -> Path:
    """Return the cache file for a comparison's progress, named by a digest of its inputs.

    The digest includes `sample_scores`, the model's scores on one batch, because a registered
    function can change while its source does not.
    """
    digests = [enhancer.fingerprint for enhancer in inputs.enhancers.values()]
    digests += [SUITES.get_digest(inputs.config.data.suite), inputs.model.compute_digest()]
    strengths = [corruption.strengths for corruption in inputs.suite.values()]
    identity = repr((inputs.config, inputs.split.fingerprint, digests, plan.cells, strengths))
    digest = hashlib.sha256(identity.encode(errors="replace") + sample_scores.tobytes())
    return get_cache_directory() / "comparisons" / f"{digest.hexdigest()[:32]}.npz"


def predict_cells(
    inputs: ComparisonInputs,
    plan: SamplingPlan,
    progress_path: Path,
    seconds_between_saves: float,
    on_progress: ProgressCallback,
) -> np.ndarray:
    """Run the evaluation step on each batch and each of its cells.

    Args:
        inputs: The model, the front-ends and the images.
        plan: The batches and their cells.
        progress_path: The file to resume from and to save to. It is deleted on completion.
        seconds_between_saves: The minimum interval between writes of that file.
        on_progress: Called with the completed and the total number of steps.

    Returns:
        The top-1 outputs, of shape (method, image, cell). Method 0 has no front-end. A cell that
        the plan does not select for an image is `NOT_SCORED`.

    Raises:
        GcartError: If the model fails, or a score is NaN or infinite.
    """
    split = inputs.split
    batch_count = len(plan.batches)
    method_count = len(inputs.enhancers) + 1
    predictions = _load_progress(progress_path, (method_count, len(split), len(plan.cells)))
    pending_batches = [
        index for index, rows in enumerate(plan.batches) if predictions[0, rows[0], 0] == NOT_SCORED
    ]
    if len(pending_batches) < batch_count:
        _log.info("Resuming from batch %d of %d.", batch_count - len(pending_batches), batch_count)
    predictor = build_frontend_predictor(inputs.model, list(inputs.enhancers.values()))
    selections = _build_selections(plan)
    padded_size = len(plan.batches[0]) + -len(plan.batches[0]) % jax.device_count()
    last_save_time = time.monotonic()
    for batch_index in pending_batches:
        rows = plan.batches[batch_index]
        cell_indices = plan.select_cells(batch_index)
        pixels = split.read(rows, inputs.model.bit_depth)
        batch = Batch.pad(pixels, split.labels[rows], rows, padded_size)
        for step, cell_index in enumerate(cell_indices, start=batch_index * len(cell_indices) + 1):
            (outputs, _), counts = jax.device_get(
                predictor.score_batch(batch, selections[cell_index], Counts.zeros(1, method_count))
            )
            check_finite(counts)
            predictions[:, rows, cell_index] = outputs[0, :, : len(rows)]
            on_progress(step, batch_count * len(cell_indices))
        if time.monotonic() - last_save_time > seconds_between_saves:
            with suppress(GcartError), open_atomic(progress_path, mode=0o600) as file:
                np.savez(file, predictions=predictions)
            last_save_time = time.monotonic()
    with suppress(OSError):
        progress_path.unlink()
    return predictions


def _load_progress(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Return the saved predictions, or all `NOT_SCORED` if the file is missing or corrupt."""
    predictions = np.full(shape, NOT_SCORED, np.int32)
    with suppress(Exception), np.load(path) as stored:
        predictions[:] = stored["predictions"]
    return predictions


def _build_selections(plan: SamplingPlan) -> list[CorruptionSelection]:
    """Select one severity per step, so that clean and corrupted cells share one compilation."""
    corruptions = tuple(plan.suite.values())
    names = list(plan.suite)
    return [CorruptionSelection.select(corruptions, 0, [0])] + [
        CorruptionSelection.select(
            corruptions, names.index(cell.corruption) + 1, [cell.severity_index]
        )
        for cell in plan.cells[1:]
    ]
