"""Opening and resuming the runs of earlier releases. Callers import it only when they meet one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from gcart_jax.config.schema import (
    DATA_ACCESS_KEYS,
    ClassifierConfig,
    Config,
    DataConfig,
    flatten_config,
    is_in_section,
)
from gcart_jax.datasets.cifar100_names import correct_class_names
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.datasets.sources import SUBSET_RULE, load_training_split
from gcart_jax.errors import GcartError
from gcart_jax.runs.layout import RECORD_FILE
from gcart_jax.runs.record import read_run
from gcart_jax.runs.resolve import resolve_run_path
from gcart_jax.runs.resume_checks import find_changed_code
from gcart_jax.runs.run import (
    ClassifierRun,
    DataRecord,
    EnhancerRun,
    OpenPhotos,
    Run,
    list_training_images,
    require_classifier_run,
)
from gcart_jax.runs.run_directory import compute_run_name
from gcart_jax.runtime.sharding import run_on_primary_host

if TYPE_CHECKING:
    from gcart_jax.runs.pretrained import Pretrained

_LEGACY_DEFAULTS = {
    "clips": True,  # Values that exceeded `bits` were clipped, not rejected.
    "subset_rule": 1,
}


class _PreparedRun(Protocol):
    @property
    def config(self) -> Config: ...

    @property
    def data(self) -> DataRecord: ...


T = TypeVar("T", bound=_PreparedRun)


def migrate_data_record(entries: Mapping[str, Any], record_type: type[DataRecord]) -> DataRecord:
    """Convert the `data` entry of an earlier run.json.

    Args:
        entries: The stored entries. Format 1 stored a classifier's entries for an enhancer too.
        record_type: The record class of the run's task.

    Returns:
        The record, with the earlier behavior for each missing entry, and with CIFAR-100's
        misspelled class name corrected.
    """
    names = {field.name for field in fields(record_type)}
    values = {key: value for key, value in {**_LEGACY_DEFAULTS, **entries}.items() if key in names}
    if "classes" in values:
        values["classes"] = list(correct_class_names(values["classes"]))
    return record_type(**values)


def migrate_optimizer_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """Name the transformations of format 1, which stored an unnamed chain of Adam and its rate."""
    return {"direction": state["0"], "rate": state["1"]}


def migrate_training_images(
    run: Run, resized_hashes: np.ndarray | None, open_photos: OpenPhotos | None
) -> TrainingImages:
    """Recover the hashes of a run's original training images from its data source.

    Args:
        run: A run that stored the hashes of resized images, or no hashes.
        resized_hashes: The stored hashes, if any.
        open_photos: Opens an enhancer's training set.

    Returns:
        The training images. They are incomplete if the source is needed but is missing or changed,
        or if the run has an ancestor.
    """
    config = run.config
    hashes = np.empty(0, np.uint64) if resized_hashes is None else resized_hashes
    was_resized = config.data.size or isinstance(run, EnhancerRun)
    is_complete = resized_hashes is not None and not was_resized
    if not is_complete:
        with suppress(GcartError):
            source = None
            if isinstance(run, ClassifierRun):
                source = load_training_split(run.config.data, run.data.subset_rule)
            elif isinstance(run, EnhancerRun) and open_photos:
                source = open_photos(run.config)
            if source is not None and source.fingerprint == run.data.training_fingerprint:
                hashes = np.union1d(hashes, source.hashes)
                is_complete = True
    completeness = TrainingImages(is_complete=is_complete and not _has_ancestor(config))
    return list_training_images(config, hashes) | completeness


def keep_stored_preprocessing(
    directory: Path, requested: DataConfig, expected: DataConfig
) -> DataConfig:
    """Return the data config with which a run that has a frozen pretrained head resumes.

    Args:
        directory: The run directory.
        requested: The user's data config, which earlier releases used unchanged.
        expected: That config with the head's own size and crop.
    """
    stored = require_classifier_run(read_run(directory)).config.data
    return expected if (stored.size, stored.crop) == (expected.size, expected.crop) else requested


def keep_stored_class_order(pretrained: "Pretrained", classes: Sequence[str]) -> "Pretrained":
    """Match a head's unnamed outputs by index. A new run rejects an ambiguous order instead."""
    if pretrained.has_names or len(pretrained.classes) != len(classes):
        return pretrained
    return pretrained._replace(classes=list(classes), has_names=True)


def prepare_legacy_task(
    directories: Iterable[Path], config: Config, prepare_task: Callable[[Path], T]
) -> T | None:
    """Prepare a task that resumes an earlier release's run in its default directory.

    The directory's name hashes the subsets and the preprocessing, which earlier releases chose
    differently. They also inferred a bit depth that a new run must state. So the name can be
    computed only with the stored run's settings.

    Args:
        directories: The existing default directories with this config's name and seed.
        config: The requested config.
        prepare_task: Prepares the task with the settings that are stored in a directory.

    Returns:
        The task whose default directory is one of `directories`, or None.
    """
    for directory in run_on_primary_host(lambda: _find_resume_candidates(directories, config)):
        with suppress(GcartError):  # An error that is not specific to this directory recurs.
            task = prepare_task(directory)
            records = (task.data, replace(task.data, code_digests={}))
            if directory.name in (compute_run_name(task.config, data) for data in records):
                return task
    return None


def find_legacy_directory(parent: Path, config: Config, data: DataRecord) -> Path | None:
    """Return the run's default directory from before its name included `data.code_digests`.

    Resuming records the digests there, so a later edit of the code starts a new run.
    """
    directory = parent / compute_run_name(config, replace(data, code_digests={}))
    with suppress(GcartError):
        if not find_changed_code(read_run(directory).data.code_digests, data.code_digests):
            return directory
    return None


def _find_resume_candidates(directories: Iterable[Path], config: Config) -> list[Path]:
    """Return the runs of `config`, latest subset rule first, if any has an earlier behavior."""
    if not isinstance(config, ClassifierConfig):
        return []
    runs = []
    for directory in sorted(directories):
        with suppress(GcartError):
            run = require_classifier_run(read_run(directory))
            if not any(_is_user_setting(key, config) for key in run.config.get_differences(config)):
                runs.append(run)
    has_legacy_data = any(run.data.subset_rule != SUBSET_RULE or run.data.clips for run in runs)
    if not has_legacy_data and config.backbone.learns != "nothing":
        return []
    return [run.path for run in sorted(runs, key=lambda run: -run.data.subset_rule)]


def _is_user_setting(key: str, config: ClassifierConfig) -> bool:
    """Return whether `key` affects training and cannot be set by a pretrained backbone."""
    is_derived = is_in_section(key, "backbone") or key in ("data.size", "data.crop")
    return key not in DATA_ACCESS_KEYS and not (config.backbone.pretrained and is_derived)


def _has_ancestor(config: Config) -> bool:
    values = dict(flatten_config(config.to_dict()))
    names = filter(None, [values.get("backbone.pretrained"), values.get("teacher.model")])
    is_from_run = any((resolve_run_path(name) / RECORD_FILE).exists() for name in names)
    return bool(config.transfer.frontend) or is_from_run
