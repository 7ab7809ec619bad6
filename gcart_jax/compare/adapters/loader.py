"""Loading a classifier by name: a plug-in's function, an ONNX file, a run, or a PyTorch model."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.preprocessing import IDENTITY_NORMALIZATION, PreprocessingConfig
from gcart_jax.config.enhancer import ModelConfig
from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.registry import MODELS
from gcart_jax.config.requests import ModelSpec
from gcart_jax.datasets.class_names import parse_label, read_class_names
from gcart_jax.errors import ConfigError, ModelError, wrap_errors
from gcart_jax.inference.classifier import Model
from gcart_jax.runs.resolve import (
    HUB_CONFIG_FILE,
    SourceKind,
    download_hub_files,
    read_checkpoint,
    resolve_classifier,
)


def open_model(config: ModelConfig, reads_classes: bool = True) -> ExternalModel:
    """Open a model and apply the user's flags. No code that comes with a model is executed.

    Args:
        config: The model's name, and the flags that override its metadata.
        reads_classes: Whether to read class names from an ONNX file's metadata.

    Returns:
        The model with its preprocessing.

    Raises:
        GcartError: If the model cannot be loaded, or a flag contradicts it or has no effect.
    """
    flags = ModelSpec(**vars(config))
    model = _load_model(flags, reads_classes and not flags.classes)
    if flags.output_name and model.onnx is None:
        raise ConfigError(f"--output_name applies only to an ONNX file, not to {model.name}.")
    has_fixed_layout = model.onnx is None and not MODELS.has(model.name)
    if has_fixed_layout and flags.layout not in (None, model.preprocessing.layout):
        raise ConfigError(f"{model.name} takes {model.preprocessing.layout}, so remove --layout.")
    if flags.classes:
        classes = read_class_names(Path(flags.classes).expanduser())
        model = replace(model, classes=classes, pools_outputs=True)
    return replace(
        model,
        preprocessing=model.preprocessing.apply_flags(flags),
        score_type=_resolve_score_type(model, flags.scores),
    )


def _resolve_score_type(model: ExternalModel, flag: str | None) -> str | None:
    if not model.sums_outputs:
        if flag:
            raise ConfigError("--scores applies only if --classes gives several outputs one name.")
        return model.score_type
    declared = model.score_type or (model.onnx.trace_score_type() if model.onnx else None)
    if flag and declared and flag != declared:
        raise ConfigError(f"{model.name} returns {declared}, which contradicts --scores {flag}.")
    if not (flag or declared):
        raise ConfigError(
            f"Outputs with one name have their probabilities summed, and {model.name} does not "
            "declare its output type. Pass --scores logits or --scores probabilities."
        )
    return flag or declared


def _load_model(flags: ModelSpec, reads_classes: bool) -> ExternalModel:
    name = str(flags.model)
    if MODELS.has(name):
        function, size, classes = MODELS[name]
        names = None if classes is None else list(map(parse_label, classes))
        preparation = PreprocessingConfig(size, resize="crop", **IDENTITY_NORMALIZATION)
        digest = partial(MODELS.get_digest, name)
        return ExternalModel(name, preparation, function, names, compute_digest=digest)
    kind, path = resolve_classifier(name, HUB_CONFIG_FILE)
    if kind is SourceKind.UNKNOWN:
        raise ModelError(
            f"The model {name} is not a file, a directory, a registered function, a hub name such "
            f"as timm/resnet18.a1_in1k, or one of {', '.join(list_built_in_runs())}."
        )
    if kind is SourceKind.RUN:
        return wrap_run_model(name, Model.from_checkpoint(*read_checkpoint(path)))
    if kind is SourceKind.FILE:
        if path.suffix.lower() != ".onnx":
            raise ModelError(
                f"{name} is not an ONNX file. For a timm or Transformers model, pass its "
                "directory. For any other, register a function in a --plugin."
            )
        from gcart_jax.compare.adapters.onnx_models import open_onnx

        return open_onnx(path, flags, reads_classes)
    from gcart_jax.compare.adapters.torch_models import open_torch

    if kind is SourceKind.HUB:
        path = download_hub_files(name, "*.json", "*.safetensors")
    with wrap_errors(f"Cannot read {path / HUB_CONFIG_FILE}", OSError, ValueError):
        description = json.loads((path / HUB_CONFIG_FILE).read_bytes())
    return open_torch(name, path, description)


def wrap_run_model(name: str, model: Model) -> ExternalModel:
    """Return a run's classifier with its preprocessing, under `name`."""
    # An adapted run has its source model's labels, which may list a WordNet id and aliases.
    has_aliases = model.run.config.task == "adapt"
    height, width = model.run.data.image_size
    crop = model.run.config.data.crop
    return ExternalModel(
        name,
        PreprocessingConfig(
            (height, width), crop, is_fixed=True, resize="crop", **IDENTITY_NORMALIZATION
        ),
        model.logits,
        [parse_label(label) if has_aliases else (label,) for label in model.classes],
        lambda images: model.classifier.apply(model.variables, images)[0],
        run_model=model,
        score_type="logits",
        bit_depth=model.run.bit_depth,
        load_training_images=model.run.load_training_images,
        compute_digest=lambda: model.digest,
    )
