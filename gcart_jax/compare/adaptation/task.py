"""Building the training task of `gcart adapt`, and the image sets that score its result."""

import hashlib
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gcart_jax.compare.adaptation.label_check import MAX_CHECKED_PHOTO_COUNT, check_labels
from gcart_jax.compare.adaptation.objective import (
    AdaptationObjective,
    compute_rate_factors,
    remove_original_variables,
)
from gcart_jax.compare.adaptation.photos import CropReader, load_day_photos
from gcart_jax.compare.adaptation.scoring import OutputClasses, ScoringSet
from gcart_jax.compare.adaptation.source_model import open_source_model
from gcart_jax.compare.sampling import get_default_image_count
from gcart_jax.config.adaptation import AdaptConfig
from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.class_names import read_class_names
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.datasets.sensor_depth import check_max_value, resolve_bits
from gcart_jax.datasets.sources import SUBSET_RULE, describe_source
from gcart_jax.datasets.split import Split
from gcart_jax.enhancement.datasets.exposure import check_well_exposed
from gcart_jax.errors import ConfigError, GcartError, wrap_errors
from gcart_jax.models.classifier import build_classifier
from gcart_jax.runs.run import LabeledDataRecord, require_classifier_run
from gcart_jax.runs.run_directory import check_destination
from gcart_jax.runtime.hardware import describe_device
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.task import Task

_log = logging.getLogger(__name__)
_NIGHT_REMEDY = "name the outputs with --classes FILE"
_DAY_REMEDY = f"{_NIGHT_REMEDY}, or ignore the daytime photos' labels with --no_labels"


class Adaptation(NamedTuple):
    """The validated inputs of `gcart adapt`."""

    task: Task
    scoring_sets: dict[str, ScoringSet]
    """`day` and, if night images are given, `night`."""


def prepare_adaptation(
    config: AdaptConfig,
    out: Path,
    night_source: str | None = None,
    classes_file: Path | None = None,
) -> Adaptation:
    """Load and validate the model and all images, before any training.

    Args:
        config: The requested config. `backbone.pretrained` names the model.
        out: The run directory.
        night_source: A labeled dataset of night images, which is only scored.
        classes_file: Names the model's outputs, in place of its own names.

    Returns:
        The training task, and the images that score its result.

    Raises:
        GcartError: If an input is invalid, the scored images were trained on, or `out` holds
            another run.
    """
    model = open_source_model(config)
    config = model.config
    _check_stages(config)
    stored_run = check_destination(out, config)
    # The names of a timm model's outputs depend on whether timm is installed.
    class_names = require_classifier_run(stored_run).data.classes if stored_run else model.classes
    file_names = read_class_names(classes_file) if classes_file else None
    classes = OutputClasses.build(class_names, file_names)
    _log.info("Device: %s", describe_device())

    photos = load_day_photos(config)
    training = photos.training
    if classes_file and not (
        night_source or photos.has_training_labels or photos.has_scoring_labels
    ):
        raise ConfigError("No images have labels to match, so remove --classes.")
    stated_bits = config.data.bits or (model.bit_depth.bits if model.bit_depth else None)
    bits = resolve_bits(stated_bits, training.max_value)
    bit_depth = BitDepth(bits) if bits else None
    check_max_value(training.max_value, bits)
    check_well_exposed(
        partial(training.read, depth=bit_depth),
        len(training),
        f"The photos in {config.data.source}",
        "Pass daytime photos as --data.source, and labeled night photos as --night.",
    )
    class_outputs = classes.match(training, _DAY_REMEDY)[1] if photos.has_training_labels else None
    # A crop's target is the original model's output on it, so every photo counts as supervised.
    training_images = model.training_images | TrainingImages(supervised=np.unique(training.hashes))

    build_set = partial(_build_scoring_set, training_images=training_images, bits=bits)
    size = photos.scoring.image_size
    day = photos.scoring.take_subset(config.data.test_limit or get_default_image_count(size))
    day_classes = classes if photos.has_scoring_labels else None
    scoring_sets = {"day": build_set(day, "camera", day_classes, _DAY_REMEDY)}
    if night_source:
        with wrap_errors("Cannot use --night", GcartError):
            data = DataConfig(night_source, size=size, crop=config.data.crop)
            night = load_evaluation_split(data)
            scoring_sets["night"] = build_set(night, "clean", classes, _NIGHT_REMEDY)
    _log.info(
        f"Data: %s: {len(training):,} {'labeled' if photos.has_training_labels else 'unlabeled'} "
        f"training photos and {len(day):,} held-out photos, {size[1]}x{size[0]}",
        describe_source(config.data.source),
    )

    reader = CropReader(training, size, config.adapt, config.seed, bit_depth, class_outputs)
    targets = b"" if class_outputs is None else class_outputs.tobytes()
    record = LabeledDataRecord(
        training_count=config.adapt.crops_per_epoch,
        training_fingerprint=hashlib.sha256(training.fingerprint.encode() + targets).hexdigest()[
            :16
        ],
        scoring_fingerprint=day.fingerprint,
        classes=class_names,
        image_size=list(size),
        bits=bits,
        clips=False,
        subset_rule=SUBSET_RULE,
    )
    classifier = build_classifier(config, len(class_names))
    variables = remove_original_variables(model.variables)
    is_matched_by_name = classes.names and not all(map(str.isdigit, training.classes))
    if photos.has_training_labels and not is_matched_by_name:
        indices = np.arange(min(len(training), MAX_CHECKED_PHOTO_COUNT))
        check_labels(classifier, variables, reader.read(indices, 0), _DAY_REMEDY)
    task = Task(
        config,
        AdaptationObjective(
            classifier, config.adapt, compute_rate_factors(model.variables["params"])
        ),
        StreamingDataset(reader.read),
        reader.read(np.arange(1), 0),
        variables,
        record,
        training_images,
    )
    return Adaptation(task.add_digests(), scoring_sets)


def _check_stages(config: AdaptConfig) -> None:
    stages = config.adapt.stages
    if stages == type(config.adapt).stages:
        return
    if not isinstance(config.backbone, ResNetConfig):
        raise ConfigError(f"adapt.stages has no effect on a {config.backbone.kind}. Remove it.")
    if stages > len(config.backbone.widths):
        raise ConfigError(
            f"adapt.stages must be at most {len(config.backbone.widths)}, got {stages}."
        )


def _build_scoring_set(
    split: Split,
    suite: str,
    classes: OutputClasses | None,
    remedy: str,
    training_images: TrainingImages,
    bits: int | None,
) -> ScoringSet:
    split, overlap_count = split.remove_overlap(training_images.with_owner("this run or its model"))
    check_max_value(split.max_value, bits)
    scoring_set = ScoringSet(split, suite, overlap_count)
    if classes is None:
        return scoring_set
    outputs, _ = classes.match(split, remedy)
    return replace(scoring_set, classes=classes, expected_outputs=outputs[split.labels])
