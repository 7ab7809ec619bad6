"""Loading the classifier that `gcart adapt` starts from, with its head and its class names."""

import importlib.util
import logging
from dataclasses import replace
from typing import NamedTuple

from gcart_jax.arrays import Variables
from gcart_jax.config.adaptation import AdaptConfig
from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.registry import MODELS
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.class_names import format_label, parse_label
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import ConfigError, ModelError, wrap_errors
from gcart_jax.models.timm_weights import HeadPreprocessing
from gcart_jax.runs.classifier import upcast_float16
from gcart_jax.runs.pretrained import Pretrained, open_pretrained
from gcart_jax.runs.resolve import (
    HUB_CONFIG_FILE,
    HUB_WEIGHTS_FILE,
    SourceKind,
    read_checkpoint,
    resolve_classifier,
)
from gcart_jax.runs.run import require_classifier_run

_log = logging.getLogger(__name__)
_OTHER_MODEL_HINT = (
    "adapt takes a run, or a plain ResNet from timm, torchvision or Transformers as safetensors. "
    "For any other model, call gcart_jax.simulate_night in your own training loop, as "
    "examples/adapt_in_pytorch.py does."
)
_IMAGENET_CLASS_COUNT = 1000


class SourceModel(NamedTuple):
    config: AdaptConfig
    """The requested config, with the model's front-end, backbone and preprocessing."""
    variables: Variables
    classes: list[str]
    """The name of each output, or its index if the model has no names."""
    training_images: TrainingImages = TrainingImages()
    bit_depth: BitDepth | None = None


def open_source_model(config: AdaptConfig) -> SourceModel:
    """Load the classifier that `config.backbone.pretrained` names.

    Args:
        config: The requested config. Its `data.size` and `data.crop` override the model's.

    Returns:
        The model, and the config to store with the run.

    Raises:
        ModelError: If the model is missing, has no head, or is neither a run nor a plain ResNet.
        ConfigError: If `config` contradicts the model.
    """
    name = str(config.backbone.pretrained)
    if MODELS.has(name):
        raise ModelError(f"Cannot adapt the function {name}. {_OTHER_MODEL_HINT}")
    kind, path = resolve_classifier(name, HUB_CONFIG_FILE)
    if kind is SourceKind.UNKNOWN:
        raise ModelError(
            f"The model {name} is not a file, a directory, a hub name such as "
            f"timm/resnet18.a1_in1k, or one of {', '.join(list_built_in_runs())}."
        )
    if kind is SourceKind.RUN and not (path / HUB_WEIGHTS_FILE).is_file():
        return _open_run(config)
    if kind is SourceKind.FILE and path.suffix != ".safetensors":
        raise ModelError(f"{name} is not a safetensors file. {_OTHER_MODEL_HINT}")
    if kind is SourceKind.MODEL_DIRECTORY and not (path / HUB_WEIGHTS_FILE).is_file():
        raise ModelError(f"{name} has no {HUB_WEIGHTS_FILE}. {_OTHER_MODEL_HINT}")
    with wrap_errors("Cannot adapt this model", ModelError, hint=_OTHER_MODEL_HINT):
        pretrained = open_pretrained(config.backbone)
    if "head" not in pretrained.variables["params"]:
        raise ModelError(f"{name} has no classification head, and adapt keeps the model's own.")
    classes = _name_outputs(name, pretrained)
    data = _apply_preprocessing(name, config.data, pretrained.preprocessing)
    variables = {
        collection: {"backbone": tree} for collection, tree in pretrained.variables.items()
    }
    return SourceModel(replace(config, backbone=pretrained.config, data=data), variables, classes)


def _open_run(config: AdaptConfig) -> SourceModel:
    name = str(config.backbone.pretrained)
    run, _, variables = read_checkpoint(name)
    run = require_classifier_run(run)
    stored = run.config
    size = (run.data.image_size[0], run.data.image_size[1])
    data = _apply_preprocessing(name, config.data, HeadPreprocessing(size, stored.data.crop))
    for key in ("mean", "std"):
        requested = getattr(config.backbone, key, None)
        default = getattr(type(config.backbone), key, None)
        if requested not in (default, getattr(stored.backbone, key, None)):
            raise ConfigError(f"backbone.{key} has no effect, since {name} sets it. Remove it.")
    precision = config.backbone.precision
    adapted_config = replace(
        config,
        name=f"{stored.name[:90]}_adapted" if config.name == config.task else config.name,
        frontend=stored.frontend,
        backbone=replace(stored.backbone, pretrained=name, precision=precision, learns="all"),
        data=data,
    )
    return SourceModel(
        adapted_config,
        upcast_float16(variables),
        run.data.classes,
        run.load_training_images(),
        run.bit_depth,
    )


def _apply_preprocessing(name: str, data: DataConfig, expected: HeadPreprocessing) -> DataConfig:
    """Fill in the model's input size and crop where `data` sets none."""
    if expected.unsupported and not data.crop:
        raise ConfigError(
            f"{name} expects {expected.unsupported}, but a run takes a bicubic center crop. To "
            f"accept that, set data.size, and data.crop to a fraction such as {expected.crop or 1}."
        )
    size = data.size or expected.size
    if size and expected.size and size != expected.size:
        _log.info(
            "%s takes %dx%d images. The scores and exports will use data.size, %dx%d.",
            name,
            *expected.size[::-1],
            *size[::-1],
        )
    return replace(data, size=size, crop=data.crop or (expected.crop if size else None))


def _name_outputs(name: str, pretrained: Pretrained) -> list[str]:
    """Return the output names, with ImageNet's WordNet ids where timm is installed to list them."""
    output_count = len(pretrained.variables["params"]["head"]["bias"])
    if len(pretrained.classes) != output_count:
        raise ModelError(
            f"{name} has {output_count:,} outputs, but {len(pretrained.classes):,} label names."
        )
    if output_count != _IMAGENET_CLASS_COUNT:
        return pretrained.classes
    if importlib.util.find_spec("timm") is None:
        _log.warning("ImageNet's class names and WordNet ids need timm: install the torch extra.")
        return pretrained.classes
    from gcart_jax.compare.adapters.torch_models import add_wordnet_ids, get_imagenet_labels

    if pretrained.has_names:
        return list(map(format_label, add_wordnet_ids(list(map(parse_label, pretrained.classes)))))
    # timm's own models list no names if they have ImageNet's classes.
    return get_imagenet_labels("imagenet-1k") if pretrained.is_timm else pretrained.classes
