"""Building a classifier's training task from its config."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np

from gcart_jax.arrays import Variables
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.sources import SUBSET_RULE, describe_source, load_splits
from gcart_jax.datasets.split import Split
from gcart_jax.models.classifier import build_classifier
from gcart_jax.models.layers import get_compute_dtype
from gcart_jax.runs.run import (
    LabeledDataRecord,
    OpenPhotos,
    list_training_images,
    require_classifier_run,
)
from gcart_jax.runs.run_directory import check_destination
from gcart_jax.runtime.hardware import describe_device
from gcart_jax.runtime.sharding import run_on_primary_host
from gcart_jax.training.classification_loss import ClassificationObjective
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.objective import Examples
from gcart_jax.training.task import Task

_log = logging.getLogger(__name__)
_MAX_LOGGED_CLASSES = 5
_MAX_INITIALIZATION_PIXELS = 2**23
_FROZEN_GROUPS = {"all": (), "head": ("backbone",), "nothing": ("backbone", "head")}


def prepare_classification_task(
    config: ClassifierConfig, out: Path | None, arrays: Any, open_photos: OpenPhotos
) -> Task:
    """Load a classifier's data and initial weights. `prepare_task` describes the arguments."""
    pretrained = None
    if config.backbone.pretrained:
        from gcart_jax.training.transfer import apply_pretrained

        config, pretrained = apply_pretrained(config, out)
    stored_run = run_on_primary_host(lambda: check_destination(out, config) if out else None)
    subset_rule = require_classifier_run(stored_run).data.subset_rule if stored_run else SUBSET_RULE
    dtype = get_compute_dtype(config.backbone, training=True)
    _log.info("Device: %s, backbone in %s", describe_device(), dtype)
    scoring: Split | None = None
    if arrays is None:
        training, scoring = load_splits(config.data, subset_rule)
    else:
        from gcart_jax.training.array_data import build_array_split

        training = build_array_split(config.data, arrays)
    _log_splits(config.data.source, training, scoring)
    classes = list(training.classes)
    start: Variables = {}
    training_images = list_training_images(config, training.hashes)
    # Each overlap check raises now, instead of after the training.
    if pretrained or config.transfer.frontend or config.transfer.run:
        from gcart_jax.training.transfer import load_ancestors

        start, inherited_images = run_on_primary_host(
            lambda: load_ancestors(config, pretrained, classes, bool(stored_run), open_photos)
        )
        training_images |= inherited_images
        if scoring:
            owner = "backbone.pretrained, transfer.run or transfer.frontend"
            scoring.remove_overlap(inherited_images.with_owner(owner))
    if scoring:
        scoring.remove_overlap(training_images.with_owner("this run"))
    bit_depth = stored_run.bit_depth if stored_run else None
    if not stored_run and (config.data.bits or training.max_value is not None):
        from gcart_jax.datasets.sensor_depth import resolve_bit_depth

        is_float = arrays is not None and np.asarray(arrays[0]).dtype.kind != "u"
        bit_depth = resolve_bit_depth(config.data, None if is_float else training, scoring)

    def read_examples(indices: np.ndarray | slice, epoch: int = 0) -> Examples:
        return training.read(indices, bit_depth), training.labels[indices]

    is_streamed = isinstance(training.pixels, LazyPixels)
    if is_streamed:
        _log.info("The images exceed data.memory_gib, so they are checked once and then streamed.")
    frozen = (
        _FROZEN_GROUPS[config.backbone.learns] + ("frontend",) * config.transfer.freeze_frontend
    )
    classifier = build_classifier(config, len(classes))
    max_sample_count = math.ceil(_MAX_INITIALIZATION_PIXELS / math.prod(training.image_size))
    sample_count = min(config.backbone.initial_images, len(training), max_sample_count)
    objective = ClassificationObjective(
        classifier, config.augment, frozen, config.train.label_smoothing
    )
    examples = StreamingDataset(read_examples) if is_streamed else read_examples(slice(None))
    sample = read_examples(np.arange(sample_count) * len(training) // sample_count)
    data = LabeledDataRecord(
        training_count=len(training),
        training_fingerprint=training.fingerprint,
        scoring_fingerprint=scoring.fingerprint if scoring else "",
        classes=classes,
        image_size=list(training.image_size),
        bits=bit_depth.bits if bit_depth else None,
        clips=bool(bit_depth and bit_depth.clips),
        subset_rule=subset_rule,
    )
    task = Task(config, objective, examples, sample, start, data, training_images)
    return task._replace(holdout=scoring if config.data.holdout else None).add_digests()


def _log_splits(source: str, training: Split, scoring: Split | None) -> None:
    height, width = training.image_size
    classes = training.classes
    scoring_text = f" and {len(scoring):,} {scoring.name}" if scoring else ""
    _log.info(
        f"Data: %s: {len(training):,} training{scoring_text} images, {width}x{height}, "
        f"{len(classes)} classes: %s",
        describe_source(source),
        ", ".join(classes[:_MAX_LOGGED_CLASSES]) + ", ..." * (len(classes) > _MAX_LOGGED_CLASSES),
    )
