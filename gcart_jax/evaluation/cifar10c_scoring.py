"""Scoring a classifier on CIFAR-10-C's stored, already corrupted images."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.cifar10c import CIFAR10C_EXTRAS, CIFAR10C_STANDARD, open_cifar10c
from gcart_jax.datasets.split import Split
from gcart_jax.errors import GcartError
from gcart_jax.evaluation.accuracy import PredictionsCallback, SplitPredictions, compute_accuracies
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.replay import build_data_entry, build_predictor, score_corruptions
from gcart_jax.runs.classifier import LoadedClassifier
from gcart_jax.runs.run import ClassifierRun
from gcart_jax.runtime.sharding import check_hosts_agree

_log = logging.getLogger(__name__)


def score_cifar10c(
    model: LoadedClassifier,
    request: EvalConfig,
    on_progress: ProgressCallback,
    on_predictions: PredictionsCallback,
) -> dict[str, Any]:
    """Score every corruption file in `request.source`.

    Args:
        model: The classifier.
        request: The directory, the batch size and the image limit per severity.
        on_progress: Called with the number of scored cells and their total.
        on_predictions: Called with the predictions of each cell, and last with the clean images'.

    Returns:
        A result's score entries. `clean` is measured on the run's scoring split, if it loads.

    Raises:
        GcartError: If the files are invalid, or their classes or size do not match the model.
    """
    source = DataConfig(str(request.source)).source
    cells = _list_cells(model.run, request)
    predictor = build_predictor(model, request.adapt_batch_norm)
    rows: dict[str, list[float]] = {}
    fingerprints = []
    for name, severity, load_split in cells:
        split = load_split()
        fingerprints.append((name, split.fingerprint))
        check_hosts_agree("images", repr(fingerprints[-1]))
        accuracies = compute_accuracies(
            predictor,
            split,
            {},
            request.batch_size,
            on_predictions=on_predictions and partial(_rename_cell, on_predictions, name, severity),
            shuffle=request.adapt_batch_norm,
        )
        rows.setdefault(name, []).append(accuracies.clean)
        on_progress(len(fingerprints), len(cells))
    data_entry: dict[str, Any] = build_data_entry(source, "test", _digest_cells(fingerprints))
    clean_accuracy = None
    try:
        clean_request = replace(request, suite="clean", source=None)
        clean_scores = score_corruptions(model, clean_request, lambda *_: None, on_predictions)
        data_entry["clean"] = clean_scores["data"] | {"count": clean_scores["count"]}
        clean_accuracy = clean_scores["clean"]
    except GcartError as error:
        _log.warning("CIFAR-10-C has no clean images, and the run's own are not scored: %s", error)
    return {
        "data": data_entry,
        "count": len(split),
        "repeats": None,  # A corrupted image does not identify its original.
        "clean": clean_accuracy,
        "corruptions": {name: rows[name] for name in CIFAR10C_STANDARD if name in rows},
        "extras": {name: rows[name] for name in CIFAR10C_EXTRAS if name in rows},
        "missing": [name for name in CIFAR10C_STANDARD if name not in rows],
    }


def compute_fingerprint(run: ClassifierRun, request: EvalConfig) -> str:
    """Return the fingerprint that `score_cifar10c` would record, without running the model."""
    cells = _list_cells(run, request)
    return _digest_cells((name, load_split().fingerprint) for name, _, load_split in cells)


def _list_cells(
    run: ClassifierRun, request: EvalConfig
) -> list[tuple[str, int, Callable[[], Split]]]:
    """List each corruption and severity, with a function that selects its images for `run`."""

    def select_images(block: Split) -> Split:
        block = block.align_to_model(run.data.classes, run.data.image_size)
        return block.take_subset(request.limit)

    files = open_cifar10c(Path(DataConfig(str(request.source)).source))
    return [
        (name, severity, partial(select_images, block))
        for name in files.pixels
        for severity, block in enumerate(files.split_by_severity(name), start=1)
    ]


def _digest_cells(fingerprints: Iterable[tuple[str, str]]) -> str:
    text = "".join(f"{name} {fingerprint}" for name, fingerprint in fingerprints)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _rename_cell(
    on_predictions: Callable[[SplitPredictions], None],
    name: str,
    severity: int,
    predictions: SplitPredictions,
) -> None:
    """Forward the predictions of stored images, which the evaluation step saw as clean."""
    on_predictions(predictions._replace(cells=[(name, severity)]))
