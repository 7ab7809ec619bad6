"""A pretrained backbone, from the Hugging Face hub, a safetensors file or a run."""

import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from gcart_jax.arrays import Variables
from gcart_jax.config.backbones import BackboneConfig, ResNetConfig
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import ConfigError, ModelError, wrap_errors
from gcart_jax.models.timm_weights import (
    HeadPreprocessing,
    convert_timm_weights,
    parse_label_names,
    parse_timm_config,
)
from gcart_jax.models.transformers_weights import (
    PROCESSOR_FILE,
    convert_tensor_names,
    convert_transformers_config,
)
from gcart_jax.runs.classifier import upcast_float16
from gcart_jax.runs.frontend_weights import select_submodule
from gcart_jax.runs.resolve import (
    HUB_CONFIG_FILE,
    HUB_WEIGHTS_FILE,
    SourceKind,
    download_hub_files,
    read_checkpoint,
    resolve_classifier,
)
from gcart_jax.runs.run import require_classifier_run

_PARSE_ERRORS = (OSError, ValueError, TypeError, AttributeError, LookupError)


class Pretrained(NamedTuple):
    config: BackboneConfig
    """The requested config, with the architecture of these weights."""
    variables: Variables
    classes: list[str]
    """The name of each of the head's outputs, or its index if `has_names` is False."""
    has_names: bool = False
    preprocessing: HeadPreprocessing = HeadPreprocessing()
    training_images: TrainingImages = TrainingImages()
    is_timm: bool = False
    """Whether the weights came with timm's config.json."""


def open_pretrained(config: BackboneConfig) -> Pretrained:
    """Load the backbone that `config.pretrained` names.

    Args:
        config: The requested backbone. The weights' own architecture replaces its architecture.

    Returns:
        The backbone's config and variables, and what its source states about its head.

    Raises:
        GcartError: If the source is missing or unreadable, or its architecture is unsupported.
    """
    name = str(config.pretrained)
    kind, path = resolve_classifier(name, HUB_WEIGHTS_FILE)
    if kind is SourceKind.UNKNOWN:
        raise ModelError(f"backbone.pretrained {name} is not a file, run directory or hub name.")
    if kind is SourceKind.RUN:
        return _load_from_run(path, config)
    if kind is SourceKind.MODEL_DIRECTORY:
        path /= HUB_WEIGHTS_FILE
    elif kind is SourceKind.HUB:
        path = download_hub_files(name, HUB_WEIGHTS_FILE, HUB_CONFIG_FILE, PROCESSOR_FILE)
        path /= HUB_WEIGHTS_FILE
        if not path.is_file():
            raise ModelError(f"{name} has no {HUB_WEIGHTS_FILE} on the Hugging Face hub.")
    return _load_from_safetensors(path, config)


def _load_from_safetensors(path: Path, config: BackboneConfig) -> Pretrained:
    import safetensors.numpy

    name = config.pretrained
    advice = "safetensors.torch.save_model writes one from PyTorch."
    with wrap_errors(f"{name} is not a safetensors file", safetensors.SafetensorError, hint=advice):
        tensors = safetensors.numpy.load_file(path)
    with wrap_errors(f"Cannot use {name}", *_PARSE_ERRORS):
        if not isinstance(config, ResNetConfig):
            config = ResNetConfig(**_get_common_settings(config))
        description = _read_json(path.with_name(HUB_CONFIG_FILE))
        is_timm = "architecture" in description
        if "model_type" in description and not is_timm:
            processor_config = _read_json(path.with_name(PROCESSOR_FILE))
            description = convert_transformers_config(description, processor_config)
            tensors = convert_tensor_names(tensors)
        preprocessing = HeadPreprocessing()
        if "architecture" in description:
            config, preprocessing = parse_timm_config(description, config)
        names = parse_label_names(description)
        config, variables = convert_timm_weights(tensors, config)
        output_count = len(variables["params"].get("head", {}).get("bias", ()))
        if names and len(names) != output_count and config.learns == "nothing":
            raise ModelError(f"it has {output_count:,} outputs, but {len(names):,} label_names")
        classes = list(map(str, names or range(output_count)))
    return Pretrained(config, variables, classes, bool(names), preprocessing, is_timm=is_timm)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _load_from_run(path: Path, config: BackboneConfig) -> Pretrained:
    run, _, variables = read_checkpoint(path)
    run = require_classifier_run(run)
    backbone = replace(run.config.backbone, **_get_common_settings(config))
    for key in ("mean", "std") if isinstance(config, ResNetConfig) else ():
        if getattr(config, key) not in (getattr(ResNetConfig, key), getattr(backbone, key, None)):
            raise ConfigError(f"backbone.{key} has no effect, since {path} sets it. Remove it.")
    return Pretrained(
        backbone,
        select_submodule(upcast_float16(variables), "backbone"),
        run.data.classes,
        has_names=True,
        preprocessing=HeadPreprocessing(run.config.data.size, run.config.data.crop),
        training_images=run.load_training_images(),
    )


def _get_common_settings(config: BackboneConfig) -> dict[str, Any]:
    """Return the settings that every backbone has, which are independent of its architecture."""
    return {field.name: getattr(config, field.name) for field in fields(BackboneConfig)}
