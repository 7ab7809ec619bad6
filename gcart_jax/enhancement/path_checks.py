"""Checks that the report and the reference photo of `gcart enhance` collide with no other file."""

import os
from collections.abc import Sequence
from pathlib import Path

from gcart_jax.enhancement.file_report import is_report
from gcart_jax.errors import ConfigError, OutputConflictError


def check_reference_is_not_replaced(reference: Path, output_paths: Sequence[Path]) -> None:
    """Raise `OutputConflictError` if the `reference` photo is one of the `output_paths`."""
    if _is_any_of(reference, output_paths):
        raise OutputConflictError(
            f"The same_as photo {reference} is an input, which is never overwritten. "
            "Choose another OUTPUT."
        )


def check_report_path(
    path: Path, input_paths: Sequence[Path], output_paths: Sequence[Path], overwrite: bool
) -> None:
    """Check that the report can be written to `path` after the outputs.

    Raises:
        ConfigError: If `path` is not a .csv file in a writable directory.
        OutputConflictError: If `path` is an input or an output, or, without `overwrite`, an
            existing file that is not a report.
    """
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise ConfigError(f"report must name a .csv file, got {path}.")
    if _is_any_of(path, input_paths):
        raise OutputConflictError(
            f"{path} is an input, which is never overwritten. Choose another report."
        )
    resolved = path.resolve()
    if any(output.resolve().is_relative_to(resolved) for output in output_paths):
        raise OutputConflictError(f"{path} cannot be both OUTPUT and the report.")
    if path.exists() and not (overwrite or is_report(path)):
        raise OutputConflictError(
            f"{path} exists and is not a report. Choose another report, or add --overwrite "
            "to replace it and the outputs."
        )
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK | os.X_OK)):
        raise ConfigError(f"Cannot write {path}: {directory} is not a writable directory.")


def _is_any_of(path: Path, others: Sequence[Path]) -> bool:
    """Return whether `path` is an existing file that one of `others` names or links to."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)
