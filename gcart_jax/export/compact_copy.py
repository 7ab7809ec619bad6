"""Copies of a run for sharing: without optimizer state and without local paths."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from flax.traverse_util import path_aware_map

from gcart_jax.arrays import Variables
from gcart_jax.compare.adaptation.objective import remove_original_variables
from gcart_jax.enhancement.enhancer import open_training_photos
from gcart_jax.errors import wrap_errors
from gcart_jax.runs.layout import CONFIG_FILE, METRICS_FILE, RECORD_FILE
from gcart_jax.runs.resolve import is_hub_name, shorten_path
from gcart_jax.runs.run import Run
from gcart_jax.runtime.atomic_write import write_json, write_text
from gcart_jax.runtime.root_logger import preserve_root_logger

_PATH_KEYS = (
    "data.source",
    "data.test_source",
    "transfer.frontend",
    "transfer.run",
    "backbone.pretrained",
    "teacher.model",
)
_MAX_FLOAT16_VALUE = 6e4


def write_compact_copy(run: Run, step: int, variables: Variables, path: Path) -> None:
    """Write a run with one checkpoint, no optimizer state, and float16 backbone kernels.

    Args:
        run: The run to copy.
        step: The checkpoint's step.
        variables: The checkpoint's variables.
        path: The directory to create, atomically.

    Raises:
        GcartError: If `path` cannot be written.
    """

    def downcast_kernel(key_path: tuple[object, ...], array: np.ndarray) -> np.ndarray:
        is_kernel = key_path[:2] == ("params", "backbone") and array.ndim == 4
        if is_kernel and abs(array).max() < _MAX_FLOAT16_VALUE:
            return array.astype(np.float16)
        return array

    variables = remove_original_variables(variables)
    with wrap_errors(f"Cannot write {path}", OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gcart-", dir=path.parent) as staging:
            copy = replace(run, path=Path(staging, "run").resolve())
            copy.path.mkdir()
            write_portable_record(run, copy.path)
            copy.save_training_images(run.load_training_images(open_training_photos))
            with (
                preserve_root_logger(),
                copy.checkpoints.open_writer(keep_latest=1, keep_every=step) as save,
            ):
                save(step, {"variables": dict(path_aware_map(downcast_kernel, variables))})
            for marker in copy.path.rglob("commit_success.txt"):
                marker.write_bytes(b"")  # Orbax writes a local path to it.
            copy.path.rename(path)


def write_portable_record(run: Run, directory: Path, source: str | None = None) -> None:
    """Copy a run's `run.json`, config and metrics, with each local path reduced to its basename.

    Args:
        run: The run to copy.
        directory: An existing directory for the three files.
        source: The value to store as `data.source`, instead of its basename.
    """
    record = json.loads((run.path / RECORD_FILE).read_bytes())
    for section, key in (name.split(".") for name in _PATH_KEYS):
        values = record["config"].get(section, {})
        # A hub name, such as timm/resnet18.a1_in1k, is not a local path.
        path = values.get(key)
        if path and not is_hub_name(path):
            values[key] = shorten_path(path)
    if source:
        record["config"]["data"]["source"] = source
    record["plugins"] = {key: shorten_path(path) for key, path in record.get("plugins", {}).items()}
    write_json(directory / RECORD_FILE, record)
    write_text(directory / CONFIG_FILE, yaml.safe_dump(record["config"], sort_keys=False))
    if (run.path / METRICS_FILE).exists():
        shutil.copyfile(run.path / METRICS_FILE, directory / METRICS_FILE)
