"""Scoring the front-end of a run's checkpoint, or a named method, on photos."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from gcart_jax.arrays import Variables, digest_pytree
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.photo_frontends import CONEConfig
from gcart_jax.enhancement.enhancer import extract_enhancer, open_enhancer
from gcart_jax.enhancement.scoring import ScoredPhotos
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.runs.results import (
    PAIRS_RESULT_KEYS,
    PAIRS_SUITE,
    build_identity,
    get_result_path,
    read_results,
    save_result,
)
from gcart_jax.runs.run import EnhancerRun, Run
from gcart_jax.runtime.sharding import run_on_primary_host


def score_checkpoint(
    run: Run, step: int, variables: Variables, photos: ScoredPhotos, on_progress: ProgressCallback
) -> dict[str, Any]:
    """Score a checkpoint's front-end.

    Args:
        run: A classifier's or an enhancer's run.
        step: The checkpoint's step.
        variables: The checkpoint's variables.
        photos: The photos or pairs to score.
        on_progress: Called with the number of scored photos and their total.

    Returns:
        The result, which identifies the run and the weights.

    Raises:
        GcartError: If the photos are invalid, or too many of them are training images.
    """
    enhancer = extract_enhancer(run, variables)
    identity = build_identity(run, step, digest_pytree(variables), PAIRS_SUITE)
    result = {"name": run.config.name, "seed": run.config.seed, **identity}
    response = enhancer.variables.get("params", {}).get("response")
    if run.config.frontend.kind == CONEConfig.kind and response is not None:
        result["equation_parameters"] = response.tolist()
    return result | photos.score(enhancer, on_progress)


def score_final_enhancer(run: EnhancerRun, on_progress: ProgressCallback) -> tuple[Any, Path]:
    """Return the latest checkpoint's result on the run's pairs and its path, reusing that file."""
    step, variables = run_on_primary_host(run.load_variables)
    photos = ScoredPhotos.from_config(run.config.data)
    identity = build_identity(run, step, digest_pytree(variables), PAIRS_SUITE)
    identity["data"] = photos.data_record
    path = get_result_path(run, identity)
    for saved_result in run_on_primary_host(lambda: read_results(path, PAIRS_RESULT_KEYS)):
        if identity.items() <= saved_result.items():
            return saved_result, path
    result = score_checkpoint(run, step, variables, photos, on_progress)
    run_on_primary_host(lambda: save_result(path, result))
    return result, path


def score_method(method: str, request: EvalConfig, on_progress: ProgressCallback) -> dict[str, Any]:
    """Return the result of the enhancer `method` on the photos in `request.source`."""
    scores = ScoredPhotos.from_request(request).score(open_enhancer(method), on_progress)
    return {"name": method} | scores


def find_run_pairs(run: EnhancerRun, request: EvalConfig) -> ScoredPhotos:
    """Return the run's holdout or test pairs, up to `request.limit`."""
    photos = ScoredPhotos.from_config(run.config.data)
    return replace(photos, request=request, pairs=dict(islice(photos.pairs.items(), request.limit)))
