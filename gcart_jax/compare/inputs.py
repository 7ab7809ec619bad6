"""Opening and validating the model, the front-ends and the images of a comparison."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcart_jax.arrays import Images
from gcart_jax.compare.adapters.loader import open_model
from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.resizing import ResizeError, build_resize
from gcart_jax.compare.names import shorten_names
from gcart_jax.compare.sampling import get_default_image_count
from gcart_jax.compare.statistics import NO_FRONTEND
from gcart_jax.config.requests import CompareConfig
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.class_mapping import match_classes
from gcart_jax.datasets.image_folder import get_split_directory
from gcart_jax.datasets.overlap import check_overlap
from gcart_jax.datasets.split import Split
from gcart_jax.datasets.unlabeled import load_optionally_labeled_split
from gcart_jax.enhancement.datasets.exposure import check_well_exposed
from gcart_jax.enhancement.enhancer import Enhancer, open_enhancer
from gcart_jax.errors import ConfigError, GcartError, ModelError, combine_failures, wrap_errors
from gcart_jax.evaluation.corrupt_images import corrupt_pixels
from gcart_jax.evaluation.corruptions import Corruption
from gcart_jax.evaluation.suites import Suite, get_suite

_log = logging.getLogger(__name__)
_CLASSES_REMEDY = "name the outputs with --classes FILE, or ignore the labels with --no_labels"


@dataclass(frozen=True)
class ComparisonInputs:
    """The validated inputs of a comparison."""

    config: CompareConfig
    model: ExternalModel
    enhancers: dict[str, Enhancer]
    """The front-ends, by their names in the result."""
    suite: Suite
    split: Split
    is_labeled: bool
    available_count: int
    """The number of images in the source's split, of which `split` may be a subset."""
    overlap_count: int | None
    """The number of images excluded as train/test overlap, or None if that is unknown."""

    def read_images(self, indices: np.ndarray, corruption: Corruption | None = None) -> Images:
        """Read the images at `indices`, and apply the first severity of `corruption`, if any."""
        return corrupt_pixels(self.split.read(indices, self.model.bit_depth), indices, corruption)


def open_inputs(config: CompareConfig) -> ComparisonInputs:
    """Open the model, the front-ends and the images, and exclude the train/test overlap.

    Args:
        config: The arguments of `gcart compare`.

    Returns:
        The inputs, with the images at the model's input size.

    Raises:
        ConfigError: If a flag has no effect on these inputs, or contradicts them.
        OverlapError: If too many images are training images of the model or of the front-ends.
        GcartError: If the model, a front-end or the images cannot be read.
    """
    suite = get_suite(config.data.suite)
    _check_severities(config, suite)
    labels = shorten_names([NO_FRONTEND, *config.methods])
    enhancers = {
        labels[name]: open_enhancer(name) for name in config.methods if name != NO_FRONTEND
    }
    model = open_model(config.model)
    split, is_labeled, available_count = _open_split(config, model)
    if not is_labeled:
        _check_unlabeled_flags(config, model, suite)
    split, overlap_count = _remove_overlap(split, model, enhancers)
    _check_bit_depths(split, model, enhancers)
    if not is_labeled:
        check_well_exposed(
            lambda index: split.read(index, model.bit_depth),
            len(split),
            f"Without labels, the photos in {config.data.source}",
            "Pass daylight photos as --data.source, or label these.",
        )
    return ComparisonInputs(
        config, model, enhancers, suite, split, is_labeled, available_count, overlap_count
    )


def resolve_expected_outputs(inputs: ComparisonInputs, output_count: int) -> np.ndarray | None:
    """Return the index of each image's correct output, or None if the images have no labels.

    Raises:
        GcartError: If the classes do not match the outputs, or the model's normalization is
            unknown. One error reports both, so that it names every missing flag.
    """
    classes = inputs.split.classes
    output_names = inputs.model.pooled_classes
    class_outputs = None
    failures = []
    try:
        if inputs.is_labeled:
            class_outputs = match_classes(classes, output_names, output_count, _CLASSES_REMEDY)
    except GcartError as error:
        failures.append(str(error))
    try:
        inputs.model.require_normalization()
    except GcartError as error:
        failures.append(str(error))
    if failures:
        raise combine_failures(failures)
    if class_outputs is None:
        return None
    if output_names is None and len(classes) == output_count:
        _log.info("The model has no output names, so its outputs map to the classes in order.")
    if output_names and all(map(str.isdecimal, classes)):
        first_name = output_names[class_outputs[0]][0]
        _log.info("The classes are numeric: class %s maps to %s.", classes[0], first_name)
    return np.array(class_outputs)[inputs.split.labels]


def _check_severities(config: CompareConfig, suite: Suite) -> None:
    for name, corruption in suite.items():
        severity_count = len(corruption.strengths)
        if not set(config.severities) <= set(range(1, severity_count + 1)):
            raise ConfigError(
                f"--severities must be from 1 to {severity_count} for {name}, got "
                f"{list(config.severities)}."
            )
    if config.severities and not suite:
        raise ConfigError(
            f"--suite {config.data.suite} has no corruptions, so remove --severities."
        )


def _open_split(config: CompareConfig, model: ExternalModel) -> tuple[Split, bool, int]:
    """Return the images to score, whether they are labeled, and the size of the full split."""
    request = config.data
    data_config = DataConfig(str(request.source), memory_gib=0.05)
    resize = build_resize(model.preprocessing)
    advice = "Pass --resize crop or --resize squash."
    with wrap_errors(f"Cannot resize images for {model.name}", ResizeError, hint=advice):
        try:
            full_split, is_labeled = load_optionally_labeled_split(
                data_config, request.split, config.no_labels, resize
            )
        except GcartError as error:
            # The dataset's message recommends data.size, which is --size in this command.
            raise type(error)(re.sub(r"data\.size.*", "--size.", str(error))) from error
        split = full_split.take_subset(
            request.limit or get_default_image_count(full_split.image_size)
        )
        split.fingerprint  # noqa: B018  (A streamed split is first resized here.)
    if (
        full_split.name == "unlabelled"
        and request.split != "test"
        and get_split_directory(Path(data_config.source), request.split) is None
    ):
        raise ConfigError(
            f"{data_config.source} has no {request.split} split, so remove --data.split."
        )
    return split, is_labeled, len(full_split)


def _check_unlabeled_flags(config: CompareConfig, model: ExternalModel, suite: Suite) -> None:
    if not suite:
        raise ConfigError(
            "--suite clean requires labels: without them, the score is agreement with the clean "
            "predictions. Put the images in one directory per class, or choose another --suite."
        )
    if config.model.classes and model.pooling_matrix is None:
        raise ConfigError("The images have no labels to match, so remove --classes.")


def _remove_overlap(
    split: Split, model: ExternalModel, enhancers: Mapping[str, Enhancer]
) -> tuple[Split, int | None]:
    """Return the images that none of the weights trained on, and the number of the others."""
    hashes = split.hashes
    description = f"{split.name} images"
    # Each set is checked alone before the union, so that an error names the weights.
    training_images = model.load_training_images().with_owner(f"--model {model.name}")
    indices, overlap_count = check_overlap(hashes, training_images, description)
    for name, enhancer in enhancers.items():
        method_images = enhancer.load_training_images().with_owner(f"{name}, in --methods")
        check_overlap(hashes, method_images, description)
        training_images |= method_images
    if enhancers:
        indices, overlap_count = check_overlap(hashes, training_images, description)
    return (split.take(indices) if overlap_count else split), overlap_count


def _check_bit_depths(
    split: Split, model: ExternalModel, enhancers: Mapping[str, Enhancer]
) -> None:
    """Require one white level for the model and the front-ends, which get the same images."""
    model_bits = model.bit_depth.bits if model.bit_depth else 16
    for name, enhancer in enhancers.items():
        bit_depth = enhancer.bit_depth
        if bit_depth and bit_depth.bits != model_bits and split.max_value:
            raise ModelError(
                f"{name} was trained with data.bits {bit_depth.bits}, but {model.name} takes "
                f"{model_bits} bits. Scale the images to 8 bits, or remove {name} from --methods."
            )
