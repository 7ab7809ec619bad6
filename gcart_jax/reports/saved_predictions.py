"""Reading the predictions that an evaluation saves beside its result."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gcart_jax.reports.accuracy import ResultGroup
from gcart_jax.reports.collecting import Method
from gcart_jax.runs.results import Result, get_predictions_path, get_result_path
from gcart_jax.runs.run import ClassifierRun


class SavedPredictions(NamedTuple):
    """One run's top-1 classes, of shape (cell, image). Cell 0 holds the clean images."""

    outputs: np.ndarray
    labels: np.ndarray
    rows: np.ndarray
    """Each image's index in the source's split."""

    @property
    def is_correct(self) -> np.ndarray:
        return np.asarray(self.outputs == self.labels)


PredictionsBySeed = dict[int, SavedPredictions]


def load_group_predictions(group: ResultGroup) -> dict[Method, PredictionsBySeed]:
    """Return the predictions of each method that has valid ones for all its seeds."""
    predictions = {}
    for method, results in group.results.items():
        by_seed = {
            seed: saved
            for seed, result in results.items()
            if (saved := _load_predictions(method.seeds[seed].run, result))
        }
        if len(by_seed) == len(results):
            predictions[method] = by_seed
    return predictions


def _load_predictions(run: ClassifierRun, result: Result) -> SavedPredictions | None:
    """Return None if the file is missing or damaged, or does not give the result's accuracies."""
    accuracies = np.hstack([result["clean"] or 0, *result["corruptions"].values()])
    # A damaged zip file raises nearly any exception.
    with suppress(Exception):
        path = get_predictions_path(get_result_path(run, result))
        with path.open("rb") as file, np.load(file) as arrays:
            saved = SavedPredictions(**arrays)
        class_count = len(run.data.classes)
        if (
            saved.outputs.shape == (len(accuracies), result["count"])
            and all(0 <= array.min() <= array.max() < class_count for array in saved[:2])
            and np.allclose(100 * saved.is_correct.mean(1), accuracies)
        ):
            return saved._replace(outputs=saved.outputs.astype(np.min_scalar_type(class_count)))
    return None
