"""Checks that an existing output directory holds a run that the current command can resume."""

import json
from collections.abc import Mapping
from pathlib import Path

from gcart_jax.config.schema import DATA_ACCESS_KEYS, Config
from gcart_jax.errors import GcartError, OutputConflictError
from gcart_jax.runs.checkpoints import Checkpoints
from gcart_jax.runs.layout import CONFIG_FILE, RECORD_FILE
from gcart_jax.runs.record import read_run
from gcart_jax.runs.run import DataRecord, Run


def open_resumable_run(path: Path, config: Config) -> Run:
    """Open the run in a non-empty output directory. No images are loaded.

    Args:
        path: The output directory.
        config: The requested config.

    Returns:
        The stored run.

    Raises:
        OutputConflictError: If `path` holds no run, a compact copy, or a run of another config.
    """
    if not (path / RECORD_FILE).exists():
        raise OutputConflictError(
            f"{path} is not empty and is not a run directory. Choose another --out."
        )
    run = read_run(path)
    steps = run.checkpoints.list_steps()
    if steps and _is_compact(run.checkpoints, steps[-1]):
        raise OutputConflictError(
            f"{path} is a compact copy, which has no optimizer state and cannot resume. Choose "
            "another --out."
        )
    # Another source may hold the same images, which `check_inputs_unchanged` compares later.
    if run.config.get_differences(config).keys() - DATA_ACCESS_KEYS:
        raise _build_config_conflict(run, config)
    return run


def check_inputs_unchanged(
    run: Run, config: Config, data: DataRecord, plugin_origins: Mapping[str, str]
) -> None:
    """Check that a stored run started from the current code, weights and images.

    Args:
        run: The stored run.
        config: The requested config.
        data: The record of the current inputs.
        plugin_origins: The file or module of each plug-in, by config section.

    Raises:
        OutputConflictError: If an input differs. The message names it.
    """
    changed_sections = find_changed_code(run.data.code_digests, data.code_digests)
    if changed_sections:
        origin = plugin_origins.get(changed_sections[0], "teacher.model")
        raise OutputConflictError(
            f"{origin} has changed since the run in {run.path} started. Restore it, or choose "
            "another --out."
        )
    if run.data == data:
        return
    if run.config.get_differences(config):
        raise _build_config_conflict(run, config)
    if run.data.starting_fingerprint != data.starting_fingerprint:
        raise OutputConflictError(
            f"The initial weights have changed since the run in {run.path} started. "
            "Restore them, or choose another --out."
        )
    raise OutputConflictError(
        f"The images in {config.data.source} have changed since the run in {run.path} started, or "
        "an earlier release decoded them incorrectly. Restore them, or choose another --out."
    )


def find_changed_code(stored: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """Return the sections that have a different digest in each mapping."""
    return [section for section, digest in stored.items() if current.get(section, digest) != digest]


def _is_compact(checkpoints: Checkpoints, step: int) -> bool:
    """Return whether `step` was saved without the optimizer's state."""
    if (checkpoints.path / str(step) / "progress").exists():
        return False
    try:
        return "progress" not in checkpoints.read_digests(step)
    except GcartError:  # It is damaged, which resuming reports.
        return False


def _build_config_conflict(run: Run, config: Config) -> OutputConflictError:
    differences = "; ".join(
        f"{key}: stored {json.dumps(stored)}, requested {json.dumps(requested)}"
        for key, (stored, requested) in run.config.get_differences(config).items()
    )
    return OutputConflictError(
        f"{run.path} holds a run with another config ({differences}). Choose another --out, "
        f"or resume it with only --config {run.path / CONFIG_FILE} --out {run.path}."
    )
