"""Resolving a user-supplied name to a run, a weights file, a hub model or a classical method.

A directory takes precedence over a built-in run of the same name. For a front-end, a directory
takes precedence over a built-in name only if it is a run, and never over built-in weights.
"""

import operator
import os
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gcart_jax.arrays import Variables
from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.loading import list_built_in_configs, list_built_in_runs
from gcart_jax.config.methods import WEIGHTS_SUFFIX, list_built_in_weights
from gcart_jax.config.schema import TFDS_PREFIX
from gcart_jax.errors import ConfigError, ModelError, wrap_errors
from gcart_jax.runs.layout import CHECKPOINTS_DIRECTORY, RECORD_FILE
from gcart_jax.runtime.files import is_hidden
from gcart_jax.runtime.threads import check_not_forked

if TYPE_CHECKING:
    from gcart_jax.runs.run import Run

HUB_WEIGHTS_FILE = "model.safetensors"
HUB_CONFIG_FILE = "config.json"


class SourceKind(Enum):
    RUN = auto()
    """A run directory, its checkpoints directory, or one step's directory."""
    FILE = auto()
    MODEL_DIRECTORY = auto()
    """A local directory with the layout of a Hugging Face hub model."""
    HUB = auto()
    METHOD = auto()
    """A built-in config's name or a front-end's kind, without stored weights."""
    UNKNOWN = auto()


class ModelSource(NamedTuple):
    kind: SourceKind
    path: Path
    """The local file or directory. It is unused for `HUB`, `METHOD` and `UNKNOWN`."""


def resolve_run_path(name: str | os.PathLike[str]) -> Path:
    """Return the directory `name` if it exists, else the built-in run of that name, else `name`."""
    path = Path(name).expanduser()
    return path if path.is_dir() else list_built_in_runs().get(os.fspath(name), path)


def resolve_classifier(name: str, marker_file: str) -> ModelSource:
    """Resolve the value of `--model`, `teacher.model` or `backbone.pretrained`.

    Args:
        name: A path, a built-in run's name or a hub name, in that order of precedence.
        marker_file: The file that distinguishes a model directory from a run directory.

    Returns:
        The source, whose kind is never `METHOD`.
    """
    path = resolve_run_path(name)
    if path.is_dir():
        has_marker = (path / marker_file).is_file()
        return ModelSource(SourceKind.MODEL_DIRECTORY if has_marker else SourceKind.RUN, path)
    if path.is_file():
        return ModelSource(SourceKind.FILE, path)
    return ModelSource(SourceKind.HUB if is_hub_name(name) else SourceKind.UNKNOWN, path)


def resolve_frontend(name: str | os.PathLike[str]) -> ModelSource:
    """Resolve the value of `--method` or `transfer.frontend`.

    Args:
        name: A path or a built-in name. A `Path` object, or `./NAME`, is never a built-in name.

    Returns:
        The source, whose kind is `RUN`, `FILE` or `METHOD`.

    Raises:
        ModelError: If `name` matches none of those.
    """
    path = Path(name).expanduser()
    built_in_weights = list_built_in_weights()
    built_in_runs = list_built_in_runs()
    if name in built_in_weights:
        return ModelSource(SourceKind.FILE, built_in_weights[str(name)])
    if (path / RECORD_FILE).exists():
        return ModelSource(SourceKind.RUN, path)
    if name in built_in_runs:
        return ModelSource(SourceKind.RUN, built_in_runs[str(name)])
    if name in list_built_in_configs():
        return ModelSource(SourceKind.METHOD, path)
    if path.is_dir():
        return ModelSource(SourceKind.RUN, path)
    if path.is_file() and path.suffix == WEIGHTS_SUFFIX:
        return ModelSource(SourceKind.FILE, path)
    if FRONTENDS.has(name):
        return ModelSource(SourceKind.METHOD, path)
    raise ModelError(
        f"{name} is not a run directory, a {WEIGHTS_SUFFIX} file, one of "
        f"{', '.join([*built_in_weights, *built_in_runs])}, "
        "or a method that needs no weights, such as he or clahe."
    )


def open_run(name: str | os.PathLike[str]) -> tuple["Run", int | None]:
    """Open a run without reading a checkpoint.

    Args:
        name: A run directory, its checkpoints directory, a step's directory or a built-in run.

    Returns:
        The run, and the step if `name` is a step's directory.

    Raises:
        ModelError: If `name` does not exist or is not a run.
    """
    from gcart_jax.runs.record import read_run  # It imports Orbax, which is slow.

    path = resolve_run_path(name).resolve()
    step = None
    if not path.exists():
        raise ModelError(
            f"The run directory {name} does not exist. The built-in runs are "
            f"{', '.join(list_built_in_runs())}."
        )
    if not (path / RECORD_FILE).exists():
        if path.parent.name == CHECKPOINTS_DIRECTORY and path.name.isdecimal():
            step = int(path.name)
            path = path.parent
        if path.name == CHECKPOINTS_DIRECTORY:
            path = path.parent
    if not (path / RECORD_FILE).is_file():
        raise ModelError(f"{name} is not a run directory: it has no {RECORD_FILE}.")
    return read_run(path), step


def read_checkpoint(
    name: str | os.PathLike[str], step: int | None = None
) -> tuple["Run", int, Variables]:
    """Open a run and read one checkpoint's variables.

    Args:
        name: As for `open_run`.
        step: The step to read. By default, the step in `name` or else the latest.

    Returns:
        The run, the step, and the variables as host arrays.

    Raises:
        GcartError: If the run or the step is missing or damaged, or `step` contradicts `name`.
    """
    check_not_forked()
    run, path_step = open_run(name)
    if None not in (step, path_step) and step != path_step:
        raise ConfigError(f"{name} is step {path_step}, but step {step} was requested.")
    return run, *run.load_variables(path_step if step is None else operator.index(step))


def find_runs(directory: Path) -> Iterator[Path]:
    """Yield the run directories at or below `directory`, sorted by name."""
    for parent, children, files in os.walk(directory):
        if RECORD_FILE in files:
            children.clear()
            yield Path(parent)
        children[:] = sorted(child for child in children if not is_hidden(child))
        # The walk follows no symlink, to avoid cycles, but a symlink to a run is included.
        links = (Path(parent, child) for child in children if Path(parent, child).is_symlink())
        yield from (link for link in links if (link / RECORD_FILE).is_file())


def is_hub_name(name: str) -> bool:
    """Return whether `name` has the form OWNER/MODEL and no weights file's extension."""
    is_file = name.endswith((WEIGHTS_SUFFIX, ".onnx"))
    return re.fullmatch(r"[\w-]+/[\w.-]+", name) is not None and not is_file


def download_hub_files(name: str, *patterns: str) -> Path:
    """Download a Hugging Face hub model's files that match `patterns`. Return their directory."""
    import huggingface_hub

    advice = f"Or download its {HUB_WEIGHTS_FILE} and {HUB_CONFIG_FILE}, and pass their directory."
    # The hub's client raises its HTTP library's errors as well as its own.
    with wrap_errors(f"Cannot download {name} from the Hugging Face hub", Exception, hint=advice):
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=list(patterns)))


def shorten_path(path: str) -> str:
    """Return a path's last component, with its parent if it is a split or a TFDS version."""
    if path.startswith(TFDS_PREFIX):
        return path
    parts = path.replace("\\", "/").rstrip("/").split("/")
    needs_parent = re.fullmatch(r"train|test|\d+\.\d+\.\d+", parts[-1])
    return "/".join(parts[-2:] if needs_parent else parts[-1:])
