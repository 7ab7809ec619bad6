"""Building an enhancer's training task from its config."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from gcart_jax.arrays import Images, Logits, check_range, to_min_bit_depth, validate_images
from gcart_jax.config.enhancer import EnhancerConfig, ModelConfig
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.enhancement.datasets.training_set import open_training_photos
from gcart_jax.enhancement.scoring import ScoredPhotos
from gcart_jax.enhancement.training.objective_factory import build_enhancer_objective
from gcart_jax.runs.run import DataRecord, list_training_images
from gcart_jax.runs.run_directory import check_destination
from gcart_jax.runtime.hardware import describe_device
from gcart_jax.runtime.sharding import run_on_primary_host
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.task import Task
from gcart_jax.training.transfer import load_ancestors

_log = logging.getLogger(__name__)


class Teacher(NamedTuple):
    """A frozen, differentiable classifier for distillation."""

    compute_logits: Callable[[Images], Logits]
    digest: str
    training_images: TrainingImages


def prepare_enhancement_task(
    config: EnhancerConfig,
    out: Path | None,
    arrays: ArrayLike | None,
    load_teacher: Callable[[ModelConfig], Teacher],
) -> Task:
    """Load an enhancer's photos and initial weights, and build its objective.

    Args:
        config: The enhancer's config.
        out: The output directory, if it is known. It is checked before the photos are loaded.
        arrays: NHWC images that replace `data.source`.
        load_teacher: Loads `config.teacher`, if it names a model.

    Returns:
        The task, whose examples are streamed.

    Raises:
        GcartError: If an input is invalid, `out` holds another run, or the scored pairs overlap
            the training images.
    """
    run_on_primary_host(lambda: out and check_destination(out, config))
    _log.info("Device: %s", describe_device())
    images = None
    if arrays is not None:
        images = validate_images(arrays, ranks=(4,))
        check_range(images)
        images = to_min_bit_depth(images)
    crops = open_training_photos(config, images)
    training_images = list_training_images(config, crops.hashes)
    _log.info("Data: %s: %s, %s", config.data.source, crops.describe(), crops.describe_epoch())
    data = DataRecord(training_count=len(crops), training_fingerprint=crops.fingerprint)
    teacher = load_teacher(config.teacher) if config.teacher.model else None
    if teacher:
        training_images |= teacher.training_images
        data = replace(data, code_digests={"teacher": teacher.digest[:16]})
    objective = build_enhancer_objective(config, teacher.compute_logits if teacher else None)
    sample = crops.read(np.arange(1), 0)
    # Tracing rejects an incompatible front-end and objective before a directory is created.
    key = jax.random.key(0)
    jax.eval_shape(
        lambda batch: objective.loss(key, objective.initialize_variables(key, batch, {}), batch),
        sample,
    )
    start, inherited_images = run_on_primary_host(
        lambda: load_ancestors(config, open_photos=open_training_photos)
    )
    training_images |= inherited_images
    if config.data.holdout or config.data.test_source:  # Raise now, instead of after the training.
        owner = "this run or of transfer.frontend"
        ScoredPhotos.from_config(config.data).remove_overlap(training_images.with_owner(owner))
    task = Task(
        config, objective, StreamingDataset(crops.read), sample, start, data, training_images
    )
    return task.add_digests()
