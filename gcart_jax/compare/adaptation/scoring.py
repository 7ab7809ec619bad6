"""Scoring an adapted classifier and its original on the same images, with paired intervals."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gcart_jax.arrays import digest_pytree
from gcart_jax.compare.adaptation.objective import restore_original_variables
from gcart_jax.compare.adapters.loader import wrap_run_model
from gcart_jax.compare.inputs import ComparisonInputs
from gcart_jax.compare.prediction import predict_cells
from gcart_jax.compare.sampling import plan_sampling
from gcart_jax.compare.statistics import (
    NO_FRONTEND,
    NOT_SCORED,
    Gain,
    format_gain,
    is_significant_loss,
    summarize_hits,
)
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.requests import CompareConfig, ModelSpec
from gcart_jax.datasets.class_mapping import match_classes, pool_outputs
from gcart_jax.datasets.class_names import OutputNames, parse_label
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ModelError
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.inference.classifier import Model
from gcart_jax.runtime.files import get_cache_directory

_SECONDS_BETWEEN_SAVES = 2


@dataclass(frozen=True, eq=False)
class OutputClasses:
    """The classes that a model's outputs stand for."""

    names: list[OutputNames] | None
    """The names of each output, or None if the outputs are unnamed."""
    output_count: int
    is_pooled: bool
    """Whether outputs with one name are one class, as in a `--classes` file."""

    @classmethod
    def build(
        cls, model_classes: Sequence[str], file_names: list[OutputNames] | None
    ) -> "OutputClasses":
        """Use `file_names`, from a `--classes` file, or else the model's own names."""
        output_count = len(model_classes)
        if file_names and len(file_names) != output_count:
            raise ModelError(
                f"--classes has {len(file_names):,} names for {output_count:,} outputs."
            )
        is_unnamed = list(model_classes) == list(map(str, range(output_count)))
        model_names = None if is_unnamed else list(map(parse_label, model_classes))
        return cls(file_names or model_names, output_count, file_names is not None)

    def match(self, split: Split, remedy: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the pooled output of each class of `split`, and its (class, output) mask."""
        if self.names and self.is_pooled:
            pooled_names, matrix = pool_outputs(self.names)
            outputs = match_classes(split.classes, pooled_names, len(pooled_names), remedy)
            return np.array(outputs), matrix.T[outputs] > 0
        outputs = match_classes(split.classes, self.names, self.output_count, remedy)
        return np.array(outputs), np.equal.outer(outputs, range(self.output_count))


@dataclass(frozen=True, eq=False)
class ScoringSet:
    """Images that neither model trained on."""

    split: Split
    suite: str
    overlap_count: int | None
    classes: OutputClasses | None = None
    """None if the images have no labels."""
    expected_outputs: np.ndarray | None = None
    """Each image's correct pooled output, or None if the images have no labels."""

    @property
    def digest(self) -> str:
        names = self.classes and self.classes.names
        return hashlib.sha256(
            repr((self.split.fingerprint, self.suite, names)).encode()
        ).hexdigest()


def predict_scoring_set(
    model: Model, scoring_set: ScoringSet, on_progress: ProgressCallback
) -> np.ndarray:
    """Return the top-1 outputs, of shape (image, cell), as `predict_cells` defines them."""
    split = scoring_set.split
    external = wrap_run_model(model.run.config.name, model)
    if scoring_set.classes and scoring_set.classes.is_pooled:
        external = replace(external, classes=scoring_set.classes.names, pools_outputs=True)
    suite = get_suite(scoring_set.suite)
    config = CompareConfig(ModelSpec(), EvalConfig(scoring_set.suite), methods=())
    is_labeled = scoring_set.classes is not None
    inputs = ComparisonInputs(
        config, external, {}, suite, split, is_labeled, len(split), scoring_set.overlap_count
    )
    plan = plan_sampling(len(split), split.image_size, suite)
    file_name = f"{model.digest[:16]}{scoring_set.digest[:16]}.npz"
    progress_path = get_cache_directory() / "comparisons" / file_name
    return np.asarray(
        predict_cells(inputs, plan, progress_path, _SECONDS_BETWEEN_SAVES, on_progress)[0]
    )


def restore_original_model(model: Model) -> Model:
    """Return the classifier from which the adapted `model` started."""
    variables = restore_original_variables(model.variables)
    return replace(model, variables=variables, digest=digest_pytree(variables))


def summarize_predictions(
    original: np.ndarray, adapted: np.ndarray, scoring_set: ScoringSet
) -> dict[str, Any]:
    """Compute both models' scores, and the adapted model's gains.

    Args:
        original: The original model's result of `predict_scoring_set`.
        adapted: The adapted model's.
        scoring_set: The images. Without labels, the reference is the original's clean prediction.

    Returns:
        One entry of the result file, as docs/adapt.md describes it.
    """
    is_labeled = scoring_set.expected_outputs is not None
    expected = (
        original[:, 0] if scoring_set.expected_outputs is None else scoring_set.expected_outputs
    )
    hits = {
        name: np.where(predictions == NOT_SCORED, NOT_SCORED, predictions == expected[:, None])
        for name, predictions in ((NO_FRONTEND, original), ("adapted", adapted))
    }
    suite = get_suite(scoring_set.suite)
    corruptions = [name for name, corruption in suite.items() for _ in corruption.strengths]
    methods = summarize_hits(hits, corruptions, (0, 0), is_labeled)["methods"]
    for scores in methods.values():
        del scores["milliseconds"]
    return {
        "count": len(expected),
        "repeats": scoring_set.overlap_count,
        "score": "accuracy" if is_labeled else "agreement",
        "original": methods[NO_FRONTEND],
        "adapted": methods["adapted"],
    }


def build_verdict(day: Mapping[str, Any], night: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return `is_better` and `verdict`, from the night images if given, or else from the suite."""
    gain: Gain = night["adapted"]["clean_gain"] if night else day["adapted"]["mean_gain"]
    scope = "on the night images" if night else "under the camera suite"
    is_better = gain["points"] > gain["margin"]
    if is_better:
        sentences = [f"The adapted model is better {scope}: {format_gain(gain)} points."]
    elif is_significant_loss(gain):
        sentences = [f"The adapted model is worse {scope}: {format_gain(gain)} points."]
    else:
        sentences = [
            f"The adapted model is no better {scope}: {format_gain(gain)} points is within the "
            "margin."
        ]
    clean_gain = day["adapted"]["clean_gain"]
    if day["score"] == "agreement":
        sentences.append(
            f"It changes {abs(clean_gain['points']):.0f}% of the predictions on clean daytime "
            "photos. Without labels, a correction counts as a change too."
        )
    elif is_significant_loss(clean_gain):
        sentences.append(f"It is worse on clean daytime photos: {format_gain(clean_gain)} points.")
    if not night:
        sentences.append(
            "Accuracy at night was not measured, and the suite does not predict it. To measure it, "
            "add --night DATA to this command."
        )
    return {"is_better": is_better, "verdict": " ".join(sentences)}
