"""Scoring a run's checkpoints, for accuracy or for image quality as its task and data require."""

import functools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.errors import ConfigError
from gcart_jax.evaluation.accuracy import PredictionsCallback
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.replay import evaluate_classifier
from gcart_jax.image_io.listing import list_subdirectories
from gcart_jax.runs.classifier import LoadedClassifier
from gcart_jax.runs.resolve import open_run, read_checkpoint
from gcart_jax.runs.results import get_result_path
from gcart_jax.runs.run import ClassifierRun, EnhancerRun
from gcart_jax.runtime.sharding import run_on_primary_host

if TYPE_CHECKING:
    from gcart_jax.enhancement.scoring import ScoredPhotos


def score_steps(
    name: str | Path,
    step: str | None,
    request: EvalConfig,
    on_progress: ProgressCallback,
    on_predictions: PredictionsCallback = None,
) -> Iterator[tuple[Any, Path | None]]:
    """Score one or all of a run's checkpoints.

    Args:
        name: A run, as `open_run` accepts it.
        step: A step number, "all", or None for the latest.
        request: The suite and the data. On pairs, a classifier's front-end is scored.
        on_progress: Called with the completed and the total amount of work.
        on_predictions: Called with a classifier's predictions, before their result is yielded.

    Yields:
        Each result and its path in the run. The path is None for a read-only built-in run.

    Raises:
        GcartError: If the run, the step or the data is invalid.
    """
    is_built_in = not Path(name).expanduser().is_dir()
    steps: list[int | None] = [int(step) if step and step != "all" else None]
    if step == "all":
        run, _ = run_on_primary_host(partial(open_run, name))
        name = run.path
        steps = [*run_on_primary_host(run.checkpoints.list_steps)] or steps
    find_photos = functools.cache(partial(_find_photos, request))
    for requested_step in steps:
        run, loaded_step, variables = run_on_primary_host(
            partial(read_checkpoint, name, requested_step)
        )
        if run.config.task == "adapt" and request.source is None:
            raise ConfigError("An adapted run needs --data.source. gcart adapt prints its scores.")
        result: Any
        if isinstance(run, ClassifierRun) and (
            request.source is None
            or _has_class_directories(run, request.source)
            or not find_photos().pairs
        ):
            model = LoadedClassifier.from_checkpoint(run, loaded_step, variables)
            result = evaluate_classifier(model, request, on_progress, on_predictions)
        else:
            from gcart_jax.enhancement.replay import find_run_pairs, score_checkpoint

            if isinstance(run, EnhancerRun) and request.source is None:
                photos = find_run_pairs(run, request)
            else:
                photos = find_photos()
            result = score_checkpoint(run, loaded_step, variables, photos, on_progress)
        yield (
            result,
            None if run_on_primary_host(lambda: is_built_in) else get_result_path(run, result),
        )


def _find_photos(request: EvalConfig) -> "ScoredPhotos":
    from gcart_jax.enhancement.scoring import ScoredPhotos

    return ScoredPhotos.from_request(request)


def _has_class_directories(run: ClassifierRun, source: str) -> bool:
    """Return whether each subdirectory is a class. Classes such as dark and bright are no pairs."""
    names = {directory.name for directory in list_subdirectories(Path(source).expanduser())}
    return bool(names) and names <= set(run.data.classes)
