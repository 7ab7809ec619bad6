"""Evaluation results: their schema, and their files in a run directory."""

import hashlib
import json
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from gcart_jax.config.registry import SUITES
from gcart_jax.errors import OutputConflictError
from gcart_jax.runs.layout import PREDICTIONS_DIRECTORY, RESULTS_DIRECTORY
from gcart_jax.runs.run import Run, get_plugin_digests
from gcart_jax.runtime.atomic_write import open_atomic, write_json

PAIRS_SUITE = "pairs"
QUALITY_METRICS = {"psnr": "PSNR", "ssim": "SSIM", "ssim_uniform": "Uniform SSIM"}
"""The keys of an enhancer's scores on pairs, and their column titles."""
PAIRS_RESULT_KEYS = frozenset({"step", "weights", "data", "count", "photos", *QUALITY_METRICS})


class Result(TypedDict):
    """One evaluation's accuracies and inputs. docs/evaluation.md has an example."""

    name: str
    seed: int
    step: int
    weights: str
    suite: str
    data: dict[str, Any]
    device: str
    precision: str
    count: int
    repeats: NotRequired[int | None]
    """The number of images excluded as train/test overlap, or None if it is unknown."""
    plugins: NotRequired[dict[str, str]]
    """The digest of each plug-in's source, by what it provided: frontend, backbone or suite."""
    adapt_batch_norm: NotRequired[int | None]
    """The batch size, if BatchNorm used each test batch's statistics."""
    clean: float | None
    corruptions: dict[str, list[float]]
    mean: float | None
    extras: dict[str, list[float]]
    missing: list[str]


def build_identity(run: Run, step: int, weights_digest: str, suite: str) -> dict[str, Any]:
    """Return the entries of a result that, with its images, determine the scores.

    A saved result is reused only if it has them all. One without `plugins` predates the current
    overlap check.
    """
    plugins = get_plugin_digests(run.config)
    suite_digest = SUITES.get_digest(suite)
    if suite_digest:
        plugins["suite"] = suite_digest
    return {"step": step, "weights": weights_digest, "suite": suite, "plugins": plugins}


def get_result_path(run: Run, result: Mapping[str, Any]) -> Path:
    """Return a result's path in `run`. Results on other images or code get other paths."""
    fingerprint = result["data"]["fingerprint"]
    name = f"{result['suite']}-step{result['step']}"
    if fingerprint != run.data.fingerprints[1]:
        name += f"-data{fingerprint[:8]}"
    if result.get("adapt_batch_norm"):
        name += f"-bn{result['adapt_batch_norm']}"
    path = run.path / RESULTS_DIRECTORY / f"{name}.json"
    plugins = result.get("plugins", {})
    if all(saved.get("plugins", plugins) == plugins for saved in read_results(path, {"suite"})):
        return path
    digest = hashlib.sha256(json.dumps(plugins, sort_keys=True).encode()).hexdigest()
    return path.with_stem(f"{name}-code{digest[:8]}")


def get_predictions_path(result_path: Path) -> Path:
    return result_path.parent.with_name(PREDICTIONS_DIRECTORY) / f"{result_path.stem}.npz"


def save_result(path: Path, result: Mapping[str, Any], predictions: Sequence[Any] = ()) -> None:
    """Write a result into its run and, for reports, its `SplitPredictions` if it has just one."""
    # A symlink in an untrusted run could redirect either file.
    for link in filter(Path.is_symlink, (path.parent, get_predictions_path(path).parent)):
        raise OutputConflictError(f"{link} is a link, so the result is not saved. Pass --out.")
    if len(predictions) == 1:
        split, _, outputs, _ = predictions[0]
        with open_atomic(get_predictions_path(path)) as file:
            np.savez_compressed(file, outputs=outputs, labels=split.labels, rows=split.source_rows)
    write_json(path, result)


def read_results(path: Path, keys: Set[str] = Result.__required_keys__) -> list[Result]:
    """Return the results in a file, or an empty list unless each has all of `keys`."""
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return []
    entries = stored if isinstance(stored, list) else [stored]
    are_results = all(isinstance(entry, dict) and entry.keys() >= keys for entry in entries)
    return cast(list[Result], entries) if are_results else []
