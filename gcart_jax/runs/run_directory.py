"""A run's output directory: its default name, and claiming it for one training process."""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import filelock

from gcart_jax.config.keys import COMPONENT_REGISTRIES, KIND_KEY, get_non_default_values
from gcart_jax.config.loading import format_config
from gcart_jax.config.schema import (
    ClassifierConfig,
    Config,
    affects_weights,
)
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import OutputConflictError, wrap_errors
from gcart_jax.runs.layout import CONFIG_FILE, FORMAT_VERSION, RECORD_FILE
from gcart_jax.runs.run import ClassifierRun, DataRecord, EnhancerRun, Run, get_parts
from gcart_jax.runtime.atomic_write import write_json, write_text
from gcart_jax.runtime.files import is_hidden

_LIBRARIES = ("gcart-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pillow")


def compute_run_name(config: Config, data: DataRecord) -> str:
    """Return the default directory name. It depends neither on data paths nor on the release."""
    settings = sorted(
        (key, value)
        for key, value in get_non_default_values(config).items()
        if key != KIND_KEY and affects_weights(key)
    )
    identity = [config.frontend.kind, settings, *data.fingerprints]
    identity += [data.starting_fingerprint] if data.starting_fingerprint else []
    identity += sorted(data.code_digests.items())
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    return f"{config.name}-seed{config.seed}-{digest[:8]}"


def check_destination(path: Path, config: Config) -> Run | None:
    """Return the run to resume at `path`, or None if it is empty. Raise for other contents."""
    if path.exists() and not path.is_dir():
        raise OutputConflictError(f"{path} is a file, not a run directory. Choose another --out.")
    if all(is_hidden(entry.name) for entry in path.glob("*")):
        return None
    from gcart_jax.runs.resume_checks import open_resumable_run

    return open_resumable_run(path, config)


@contextmanager
def claim_run(
    path: Path, config: Config, data: DataRecord, training_images: TrainingImages, device: str
) -> Iterator[Run]:
    """Create or reopen the run at `path`, and hold its lock until the block ends.

    Raises:
        OutputConflictError: If `path` is locked, or holds anything but a run of these inputs.
    """
    with ExitStack() as stack:
        with wrap_errors(f"Cannot write to {path}", OSError):
            path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(path / ".lock", blocking=False))
            except filelock.Timeout:
                raise OutputConflictError(f"Another process is training in {path}.") from None
        origins = _get_plugin_origins(config)
        stored_run = check_destination(path, config)
        if stored_run is None:
            record = {"versions": _get_versions(), "device": device}
        else:
            from gcart_jax.runs.resume_checks import check_inputs_unchanged

            check_inputs_unchanged(stored_run, config, data, origins)
            record = json.loads((path / RECORD_FILE).read_bytes())
        current_entries = {
            "format_version": FORMAT_VERSION,
            "data": asdict(data),
            "config": config.to_dict(),
            "plugins": origins,
        }
        write_json(path / RECORD_FILE, record | current_entries)
        write_text(path / CONFIG_FILE, format_config(config))
        run_type: type[Run] = ClassifierRun if isinstance(config, ClassifierConfig) else EnhancerRun
        run = run_type(path.resolve(), config, data)
        run.save_training_images(training_images)
        yield run


def _get_plugin_origins(config: Config) -> dict[str, str]:
    """Return the file or module of each plug-in. It appears in messages and is never executed."""
    origins = {
        name: COMPONENT_REGISTRIES[name].get_origin(part.kind)
        for name, part in get_parts(config).items()
    }
    return {name: origin for name, origin in origins.items() if origin}


def _get_versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"python": platform.python_version()}
    for name in _LIBRARIES:
        distribution = next(iter(importlib.metadata.distributions(name=name)), None)
        versions[name] = distribution.version if distribution else None  # None for a checkout.
    return versions
