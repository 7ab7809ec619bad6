"""An open run: its directory, its config and the record of its data."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gcart_jax.arrays import Variables
from gcart_jax.config.keys import COMPONENT_REGISTRIES
from gcart_jax.config.schema import ClassifierConfig, Config
from gcart_jax.config.settings import ComponentConfig
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import ModelError
from gcart_jax.runs.checkpoints import Checkpoints
from gcart_jax.runs.layout import CHECKPOINTS_DIRECTORY, TRAINING_IMAGES_FILE
from gcart_jax.runtime.atomic_write import open_atomic

if TYPE_CHECKING:
    from gcart_jax.config.enhancer import EnhancerConfig

OpenPhotos = Callable[["EnhancerConfig"], Any]
"""Opens an enhancer's training set. Callers supply it, since it is outside the paper's core."""


@dataclass(frozen=True, kw_only=True)
class DataRecord:
    """The `data` entry of run.json, with which a run opens without its data and detects changes."""

    training_count: int
    training_fingerprint: str
    starting_fingerprint: str = ""
    """The digest of the pretrained or transferred weights, if any."""
    code_digests: dict[str, str] = field(default_factory=dict, compare=False)
    """The digests of each plug-in's source and of a teacher, by config section."""

    @property
    def fingerprints(self) -> tuple[str, str]:
        return self.training_fingerprint, ""


@dataclass(frozen=True, kw_only=True)
class LabeledDataRecord(DataRecord):
    classes: list[str]
    image_size: list[int]
    scoring_fingerprint: str
    bits: int | None = None
    """The significant bits of 16-bit training images."""
    clips: bool = field(compare=False)
    """Whether values that exceed `bits` are clipped instead of rejected."""
    subset_rule: int = field(compare=False)

    @property
    def bit_depth(self) -> BitDepth | None:
        return BitDepth(self.bits, self.clips) if self.bits else None

    @property
    def fingerprints(self) -> tuple[str, str]:
        return self.training_fingerprint, self.scoring_fingerprint


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config
    data: DataRecord

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path / CHECKPOINTS_DIRECTORY)

    @property
    def bit_depth(self) -> BitDepth | None:
        return None

    def load_variables(self, step: int | None = None) -> tuple[int, Variables]:
        """Return `step`, or the latest step, and its variables. Warn if a plug-in has changed."""
        step = self.checkpoints.resolve_step(step)
        for section, part in get_parts(self.config).items():
            stored_digest = self.data.code_digests.get(section)
            COMPONENT_REGISTRIES[section].warn_if_changed(part.kind, stored_digest, self.path)
        return step, self.checkpoints.restore(step, "variables")["variables"]

    def load_training_images(self, open_photos: OpenPhotos | None = None) -> TrainingImages:
        """Return the images that the weights and their ancestors trained on.

        Without `open_photos`, the result is marked incomplete for an earlier release's enhancer.
        """
        path = self.path / TRAINING_IMAGES_FILE
        stored = {}
        # The file may be missing, and a damaged zip raises nearly any exception.
        with suppress(Exception), path.open("rb") as file, np.load(file) as arrays:
            stored = dict(arrays)
        if "is_complete" not in stored:
            from gcart_jax.runs.migrations import migrate_training_images

            return migrate_training_images(self, stored.get("hashes"), open_photos)
        is_complete = bool(stored["is_complete"])
        return TrainingImages(stored["supervised"], stored["unsupervised"], is_complete)

    def save_training_images(self, images: TrainingImages) -> None:
        with open_atomic(self.path / TRAINING_IMAGES_FILE) as file:
            np.savez(
                file,
                supervised=images.supervised,
                unsupervised=images.unsupervised,
                is_complete=images.is_complete,
            )


@dataclass(frozen=True)
class ClassifierRun(Run):
    config: ClassifierConfig
    data: LabeledDataRecord

    @property
    def bit_depth(self) -> BitDepth | None:
        return self.data.bit_depth


@dataclass(frozen=True)
class EnhancerRun(Run):
    config: "EnhancerConfig"


def require_classifier_run(run: Run) -> ClassifierRun:
    if not isinstance(run, ClassifierRun):
        raise ModelError(f"{run.path} holds an enhancer, which has no backbone and no classes.")
    return run


def list_training_images(config: Config, hashes: np.ndarray) -> TrainingImages:
    """Classify a training set's `hashes` by whether the objective has labels or references."""
    if config.objective not in ("classification", "paired", "guard"):
        return TrainingImages(unsupervised=np.unique(hashes))
    return TrainingImages(supervised=np.unique(hashes))


def get_parts(config: Config) -> dict[str, ComponentConfig]:
    """Return the config sections that a plug-in can provide, by name."""
    return {
        section: part for section, part in vars(config).items() if section in COMPONENT_REGISTRIES
    }


def get_plugin_digests(config: Config) -> dict[str, str]:
    """Return, by config section, the digest of each part's source if a plug-in registered it."""
    parts = get_parts(config).items()
    digests = {
        section: COMPONENT_REGISTRIES[section].get_digest(part.kind) for section, part in parts
    }
    return {section: digest for section, digest in digests.items() if digest}
