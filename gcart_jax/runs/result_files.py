"""Listing a run's saved results, and protecting an existing file from `eval --out`."""

from collections.abc import Set
from pathlib import Path

from gcart_jax.errors import OutputConflictError
from gcart_jax.runs.layout import RESULTS_DIRECTORY
from gcart_jax.runs.results import Result, read_results
from gcart_jax.runs.resume_checks import find_changed_code
from gcart_jax.runs.run import Run


def load_saved_results(run: Run, keys: Set[str] = Result.__required_keys__) -> list[Result]:
    """Return the run's results, except those computed with changed plug-in code."""
    paths = sorted((run.path / RESULTS_DIRECTORY).glob("[!.]*.json"))
    results = (result for path in paths for result in read_results(path, keys))
    return [
        result
        for result in results
        if not find_changed_code(run.data.code_digests, result.get("plugins", {}))
    ]


def check_result_path(path: Path, overwrite: bool) -> None:
    """Raise unless `path` is absent or empty, or holds a result and `overwrite` is set."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not (path.is_file() and read_results(path, {"name", "suite", "count", "data"})):
        raise OutputConflictError(f"{path} exists and is not a result file. Choose another --out.")
    if not overwrite:
        raise OutputConflictError(f"{path} holds a result. Add --overwrite to replace it.")
