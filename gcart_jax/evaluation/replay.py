"""Evaluating a classifier's checkpoint on a corruption suite."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.registry import FILE_SUITE
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split
from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError
from gcart_jax.evaluation.accuracy import (
    PredictionsCallback,
    compute_accuracies,
    compute_mean_accuracy,
)
from gcart_jax.evaluation.predictors import JaxPredictor
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.models.layers import get_compute_dtype
from gcart_jax.runs.classifier import LoadedClassifier
from gcart_jax.runs.metrics import log_final_scores
from gcart_jax.runs.results import (
    Result,
    build_identity,
    get_result_path,
    read_results,
    save_result,
)
from gcart_jax.runs.run import ClassifierRun
from gcart_jax.runtime.hardware import describe_device
from gcart_jax.runtime.sharding import check_hosts_agree, run_on_primary_host


def evaluate_classifier(
    model: LoadedClassifier,
    request: EvalConfig,
    on_progress: ProgressCallback = lambda *_: None,
    on_predictions: PredictionsCallback = None,
) -> Result:
    """Score `model` on the suite and the data of `request`, using every device of the job."""
    # The source's path may differ between hosts.
    shared_request = replace(request, source=request.source and "given")
    check_hosts_agree("a suite or limits", repr(shared_request))
    if request.suite == FILE_SUITE:
        from gcart_jax.evaluation.cifar10c_scoring import score_cifar10c

        scores = score_cifar10c(model, request, on_progress, on_predictions)
    else:
        scores = score_corruptions(model, request, on_progress, on_predictions)
    result = Result(
        name=model.run.config.name,
        seed=model.run.config.seed,
        step=model.step,
        weights=model.digest,
        suite=request.suite,
        data=scores["data"],
        device=describe_device(),
        precision=str(get_compute_dtype(model.run.config.backbone)),
        count=scores["count"],
        repeats=scores["repeats"],
        plugins=build_identity(model.run, model.step, model.digest, request.suite)["plugins"],
        clean=scores["clean"],
        corruptions=scores["corruptions"],
        mean=compute_mean_accuracy(scores["corruptions"]),
        extras=scores.get("extras", {}),
        missing=scores.get("missing", []),
    )
    if request.adapt_batch_norm:
        result["adapt_batch_norm"] = request.batch_size
    return result


def evaluate_final_checkpoint(
    run: ClassifierRun,
    suite: str = "paper",
    on_progress: ProgressCallback = lambda *_: None,
    cifar10c_source: str | None = None,
) -> tuple[Result, Path]:
    """Return the latest checkpoint's result on `suite` and its file. A saved result is reused."""
    model = LoadedClassifier.from_checkpoint(run, *run_on_primary_host(run.load_variables))
    identity = build_identity(run, model.step, model.digest, suite)
    if suite == FILE_SUITE:
        from gcart_jax.evaluation.cifar10c_scoring import compute_fingerprint

        request = EvalConfig(suite, cifar10c_source, limit=run.config.data.test_limit)
        fingerprint = compute_fingerprint(run, request)
    else:
        request, fingerprint = EvalConfig(suite), run.data.scoring_fingerprint
    path = get_result_path(run, identity | {"data": {"fingerprint": fingerprint}})
    for saved_result in run_on_primary_host(lambda: read_results(path)):
        if identity.items() <= saved_result.items():
            return saved_result, path
    predictions: list[Any] = []
    result = evaluate_classifier(model, request, on_progress, predictions.append)
    run_on_primary_host(lambda: save_result(path, result, predictions))
    run_on_primary_host(lambda: log_final_scores(run.path, run.config.train.epochs, result))
    return result, path


def load_run_scoring_split(run: ClassifierRun) -> Split:
    """Load the run's scoring split, and raise `DatasetError` if its fingerprint has changed."""
    split = load_scoring_split(run.config.data, run.data.subset_rule)
    split = split.align_to_model(run.data.classes, run.data.image_size)
    if split.fingerprint != run.data.scoring_fingerprint:
        raise DatasetError(
            f"The {split.name} images in {run.config.data.source} have changed since this run "
            "started, or an earlier release decoded them incorrectly. Restore them, or pass images "
            "that it did not train on as --data.source."
        )
    return split


def load_requested_split(run: ClassifierRun, request: EvalConfig) -> Split:
    """Load up to `request.limit` images of its source, or else of the run's scoring split."""
    if request.source is None:
        return load_run_scoring_split(run).take_subset(request.limit)
    from gcart_jax.datasets.evaluation_source import load_evaluation_split

    data = DataConfig(request.source, size=run.config.data.size, crop=run.config.data.crop)
    split = load_evaluation_split(data, request.split)
    return split.align_to_model(run.data.classes, run.data.image_size).take_subset(request.limit)


def score_split(
    model: LoadedClassifier,
    split: Split,
    suite: str,
    batch_size: int | None,
    on_progress: ProgressCallback = lambda *_: None,
    on_predictions: PredictionsCallback = None,
    adapt_batch_norm: bool = False,
) -> dict[str, Any]:
    """Return the accuracies on `split` without the train/test overlap, which `repeats` counts."""
    check_hosts_agree("images", split.fingerprint)
    split, overlap_count = split.remove_overlap(run_on_primary_host(model.run.load_training_images))
    if batch_size is None:
        batch_size = jax.device_count() * model.batch_size
    predictor = build_predictor(model, adapt_batch_norm)
    arguments = predictor, split, get_suite(suite), batch_size, on_progress, model.run.bit_depth
    accuracies = compute_accuracies(
        *arguments, on_predictions=on_predictions, shuffle=adapt_batch_norm
    )
    return {"count": len(split), "repeats": overlap_count, **accuracies._asdict()}


def build_predictor(model: LoadedClassifier, adapt_batch_norm: bool) -> JaxPredictor:
    if not adapt_batch_norm:
        return JaxPredictor.from_model(model)
    from gcart_jax.evaluation.batch_norm_adaptation import build_adapting_predictor

    return build_adapting_predictor(model)


def score_corruptions(
    model: LoadedClassifier,
    request: EvalConfig,
    on_progress: ProgressCallback,
    on_predictions: PredictionsCallback,
) -> dict[str, Any]:
    """Call `score_split` on the requested images, and add their `data` entry."""
    split = load_requested_split(model.run, request)
    source = DataConfig(request.source).source if request.source else model.run.config.data.source
    data_entry = build_data_entry(source, split.name, split.fingerprint)
    options = request.batch_size, on_progress, on_predictions, request.adapt_batch_norm
    return {"data": data_entry, **score_split(model, split, request.suite, *options)}


def build_data_entry(source: str, split: str, fingerprint: str) -> dict[str, str | bool]:
    is_generated = source == "demo"
    return {"source": source, "split": split, "generated": is_generated, "fingerprint": fingerprint}
