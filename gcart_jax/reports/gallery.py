"""The images that a method classifies correctly and its reference does not, and the reverse."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.registry import SUITES
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError, DatasetError, GcartError
from gcart_jax.evaluation.replay import load_requested_split
from gcart_jax.evaluation.step import Batch, CorruptionSelection, corrupt_batch
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.reports import plots
from gcart_jax.reports.accuracy import ResultGroup
from gcart_jax.reports.collecting import Method
from gcart_jax.reports.document import Block, Figure, Heading
from gcart_jax.reports.saved_predictions import PredictionsBySeed, SavedPredictions
from gcart_jax.runs.results import Result
from gcart_jax.runs.run import ClassifierRun

_log = logging.getLogger(__name__)
_IMAGES_PER_ROW = 8
_ReadInput = Callable[[SavedPredictions, int, int], tuple[np.ndarray, str]]
"""Maps a cell's index and an image's index to the model's input and the cell's title."""
_corrupt_batch = jax.jit(corrupt_batch)


def build_gallery_blocks(
    group: ResultGroup, predictions: Mapping[Method, PredictionsBySeed]
) -> Iterator[Block]:
    """Yield a figure of wins and losses for each method that shares a seed with the reference."""
    reference = group.reference
    if reference is None or reference not in predictions:
        return
    pairs = {}
    for method, by_seed in predictions.items():
        seeds = by_seed.keys() & predictions[reference].keys()
        if method is not reference and seeds:
            pairs[method] = by_seed[min(seeds)], predictions[reference][min(seeds)], min(seeds)
    if not pairs:
        return
    yield Heading(f"Wins and losses against {reference.label}", 4)
    try:
        read_input = _open_inputs(group, reference)
    except GcartError as error:
        _log.warning("No gallery of wins and losses: %s", error)
        yield "There is no gallery, because the images or the suite could not be read."
        return
    yield (
        "A win is an image in one cell that the method classifies correctly and the reference does "
        "not. The examples are evenly spaced over all wins or losses of the lowest shared seed. "
        "Below each are its cell, its class, and the incorrect prediction."
    )
    for number, (method, (saved, reference_saved, seed)) in enumerate(pairs.items(), start=1):
        if not np.array_equal(saved.rows, reference_saved.rows):
            yield f"{method.label} has no gallery: other training images were excluded from it."
            continue
        panels: dict[str, list[tuple[np.ndarray, list[str]]]] = {}
        for outcome, correct, incorrect in (
            ("wins", saved, reference_saved),
            ("losses", reference_saved, saved),
        ):
            indices = np.argwhere(correct.is_correct & ~incorrect.is_correct)
            title = (
                f"{method.label} against {reference.label}, seed {seed}: "
                f"{len(indices):,} {outcome} in {saved.outputs.size:,} predictions"
            )
            count = min(_IMAGES_PER_ROW, len(indices))
            selected = indices[(2 * np.arange(count) + 1) * len(indices) // max(2 * count, 1)]
            panels[title] = []
            for cell, image in selected.tolist():
                pixels, cell_title = read_input(saved, cell, image)
                label = group.classes[saved.labels[image]]
                output = group.classes[incorrect.outputs[cell, image]]
                panels[title].append((pixels, [cell_title, f"label: {label}", f"error: {output}"]))
        yield Figure(
            f"{group.file_prefix}-gallery{number}-{method.config.name}",
            f"Wins and losses of {method.label} against {reference.label}",
            plots.draw_captioned_rows(panels, _IMAGES_PER_ROW),
        )


def _open_inputs(group: ResultGroup, reference: Method) -> _ReadInput:
    """Load the group's images, and return a function that corrupts one as the evaluation did."""
    seed, result = next(iter(group.results[reference].items()))
    run = reference.seeds[seed].run
    suite = get_suite(result["suite"])
    if SUITES.get_digest(result["suite"]) != result.get("plugins", {}).get("suite", ""):
        raise ConfigError(f"The suite {result['suite']} has changed since it was evaluated.")
    split = _load_scored_split(run, result)
    cells = [(0, 0, "clean")] + [
        (index, severity, f"{name} {severity + 1}")
        for index, name in enumerate(suite, start=1)
        for severity in range(len(suite[name].strengths))
    ]

    def read_input(saved: SavedPredictions, cell: int, image: int) -> tuple[np.ndarray, str]:
        index, severity, title = cells[cell]
        row = np.searchsorted(split.source_rows, saved.rows[image : image + 1])
        # The index among the evaluated images seeds a random corruption.
        arrays = split.read(row, run.bit_depth), split.labels[row], np.array([image])
        selection = CorruptionSelection.select(tuple(suite.values()), index, [severity])
        batch = Batch.pad(*arrays, jax.device_count())
        return np.asarray(_corrupt_batch(batch, selection, selection.severities[0]))[0], title

    return read_input


def _load_scored_split(run: ClassifierRun, result: Result) -> Split:
    """Load the images of `result`, before their train/test overlap was removed."""
    data = result["data"]
    request = EvalConfig(limit=result["count"] + (result.get("repeats") or 0))
    is_own_split = data["source"] == run.config.data.source and data["split"] == "holdout"
    if data["fingerprint"] != run.data.scoring_fingerprint and not is_own_split:
        split_name: Any = "validation" if data["split"] == "validation" else "test"
        request = replace(request, source=data["source"], split=split_name)
    split = load_requested_split(run, request)
    if split.fingerprint != data["fingerprint"]:
        raise DatasetError(f"The images in {data['source']} have changed since they were scored.")
    return split
