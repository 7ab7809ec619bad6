"""Adapting a classifier to night, and scoring it against its original."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gcart_jax.compare.adaptation.scoring import (
    ScoringSet,
    build_verdict,
    predict_scoring_set,
    restore_original_model,
    summarize_predictions,
)
from gcart_jax.compare.adaptation.task import prepare_adaptation
from gcart_jax.config.adaptation import AdaptConfig
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.inference.classifier import Model
from gcart_jax.runs.run import Run
from gcart_jax.runtime.atomic_write import write_json
from gcart_jax.runtime.hardware import describe_device
from gcart_jax.runtime.root_logger import preserve_root_logger
from gcart_jax.training.run import OnStep, train_task


@preserve_root_logger()
def adapt_and_score(
    config: AdaptConfig,
    out: Path,
    night_source: str | None = None,
    classes_file: Path | None = None,
    on_step: OnStep = lambda *_: None,
    on_progress: ProgressCallback = lambda *_: None,
) -> tuple[dict[str, Any], Path]:
    """Train or resume the adaptation in `out`, and score the original and the adapted model.

    Args:
        config: The requested config. `backbone.pretrained` names the model.
        out: The run directory.
        night_source: A labeled dataset of night images, which is only scored.
        classes_file: Names the model's outputs, in place of its own names.
        on_step: Receives the training progress.
        on_progress: Receives the scoring progress.

    Returns:
        The result, and its file in the run. Each set of scored images has its own file.

    Raises:
        GcartError: If an input is invalid, `out` holds another run, or the training diverges.
    """
    task, scoring_sets = prepare_adaptation(config, out, night_source, classes_file)
    run = train_task(task, out, on_step)
    result = _score_run(run, scoring_sets, on_progress)
    digests = "".join(scoring_set.digest for scoring_set in scoring_sets.values())
    path = out / f"adaptation-{hashlib.sha256(digests.encode()).hexdigest()[:8]}.json"
    write_json(path, result)
    return result, path


def _score_run(
    run: Run, scoring_sets: Mapping[str, ScoringSet], on_progress: ProgressCallback
) -> dict[str, Any]:
    adapted = Model.from_checkpoint(run, *run.load_variables())
    models = (restore_original_model(adapted), adapted)
    scores = {}
    for name, scoring_set in scoring_sets.items():
        predictions = [predict_scoring_set(model, scoring_set, on_progress) for model in models]
        scores[name] = summarize_predictions(predictions[0], predictions[1], scoring_set)
    identity = {"step": adapted.step, "weights": adapted.digest, "device": describe_device()}
    return identity | scores | build_verdict(scores["day"], scores.get("night"))
