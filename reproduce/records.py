"""A record is a run directory without checkpoints and local paths: config, metrics and scores."""

import tempfile
from dataclasses import replace
from pathlib import Path

from gcart_jax.config.schema import (
    Config,
    DataConfig,
    affects_weights,
)
from gcart_jax.errors import GcartError, wrap_errors
from gcart_jax.export.compact_copy import write_portable_record
from gcart_jax.reports import paper
from gcart_jax.reports.accuracy import format_source
from gcart_jax.reports.collecting import CompletedRun, ScoredEnhancer, read_scored_run
from gcart_jax.runs.resolve import find_runs
from gcart_jax.runs.results import Result, get_result_path
from gcart_jax.runs.run_directory import compute_run_name
from gcart_jax.runtime.atomic_write import write_json

RESULTS_ROOT = Path(__file__).parents[1] / "results"


def read_records(results_directory: Path) -> list[CompletedRun | ScoredEnhancer]:
    return [read_scored_run(path) for path in find_runs(results_directory)]


def has_settings(record: CompletedRun | ScoredEnhancer, config: Config) -> bool:
    """Return whether `record` has every setting of `config` that affects the weights."""
    return not any(map(affects_weights, record.run.config.get_differences(config)))


def save_record(
    run_directory: Path, results_directory: Path, fingerprint: str | None = None
) -> Path:
    """Write a finished run's record under `results_directory` atomically, and return its path.

    With `fingerprint`, it takes only the run's results on those images. A classifier's existing
    record keeps its other results. An enhancer's record has one result, which is replaced.

    Raises:
        GcartError: The existing record has other results, and they belong to other weights.
    """
    scored_run = read_scored_run(run_directory)
    run = scored_run.run
    data = run.config.data
    is_cifar_10 = isinstance(data, DataConfig) and paper.is_cifar_10(data, run.data.fingerprints)
    source = DataConfig.source if is_cifar_10 else format_source(data.source)
    results = [
        result
        for result in scored_run.final_results
        if fingerprint in (None, result["data"]["fingerprint"])
    ]
    destination = results_directory / compute_run_name(run.config, run.data)
    if destination.exists() and isinstance(scored_run, CompletedRun):
        results += _find_results_to_keep(read_scored_run(destination), results)
    with wrap_errors(f"Cannot write {destination}", OSError):
        results_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gcart-", dir=results_directory) as staging:
            record = replace(run, path=Path(staging, "record"))
            record.path.mkdir()
            write_portable_record(run, record.path, source)
            for result in results:
                fingerprint = result["data"]["fingerprint"]
                is_scoring_set = fingerprint == run.data.fingerprints[1]
                name = source if is_scoring_set else format_source(result["data"]["source"])
                path = get_result_path(record, result)
                write_json(path, result | {"data": result["data"] | {"source": name}})
            if destination.exists():
                destination.rename(Path(staging, "previous"))
            record.path.rename(destination)
    return destination


def _find_results_to_keep(
    record: CompletedRun | ScoredEnhancer, new_results: list[Result]
) -> list[Result]:
    """Return the results of `record` for the suites and images that `new_results` lack."""

    def get_key(result: Result) -> tuple[object, ...]:
        return result["suite"], result["data"]["fingerprint"], result.get("adapt_batch_norm")

    new_keys = set(map(get_key, new_results))
    results = [result for result in record.final_results if get_key(result) not in new_keys]
    weight_digests = {result["weights"] for result in results + new_results}
    if results and len(weight_digests) > 1:
        raise GcartError(
            f"{record.run.path} has a {results[0]['suite']} result for other weights, "
            "which this run would delete. Give another directory as --results."
        )
    return results
