"""Reading and writing the ONNX metadata that specifies a model's preprocessing and classes."""

import json
from collections.abc import Mapping

import numpy as np

from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.preprocessing import IDENTITY_NORMALIZATION, PreprocessingConfig
from gcart_jax.config.requests import ModelSpec
from gcart_jax.datasets.class_names import (
    OutputNames,
    format_label,
    parse_class_names,
    parse_literal,
)
from gcart_jax.errors import wrap_errors

GRAPH_NAME = "gcart"
"""The graph name of the files that `gcart export` writes, which take values in [0, 1]."""
OUTPUT_KEY = "gcart.output"
SCORE_TYPE_KEY = "gcart.scores"
POOLS_KEY = "pools"
_RESIZE_KEY = "gcart.resize"
_RESIZE_SETTINGS_KEY = "gcart.resize_settings"
_UNSPECIFIED = "unspecified"
_CLASSES_KEY = "classes"
_OTHER_CLASSES_KEYS = ("names", "labels", "class_names", "label_names", "id2label", "label2id")


def read_preprocessing(
    metadata: Mapping[str, str], graph_name: str, flags: ModelSpec
) -> PreprocessingConfig:
    """Return the normalization and resizing in the metadata, except what `flags` override.

    Raises:
        ValueError: If a value is malformed. The message names the flag that overrides it.
    """
    is_exported = graph_name == GRAPH_NAME
    # Ultralytics' exporter writes these two keys, and its predictors take RGB values in [0, 1].
    is_ultralytics = {"task", "names"} <= metadata.keys()
    normalization = dict(IDENTITY_NORMALIZATION) if is_exported or is_ultralytics else {}
    for key in ("mean", "std"):
        if key in metadata and not is_exported and getattr(flags, key) is None:
            with wrap_errors(key, ValueError, TypeError, hint="Pass --mean and --std."):
                values = np.array(parse_literal(metadata[key]), float)
                normalization[key] = tuple(np.broadcast_to(values.ravel(), 3).tolist())
    crop = None
    if "crop" in metadata and flags.crop is None:
        with wrap_errors("crop", ValueError, TypeError, hint="Pass --crop."):
            crop = ModelSpec(crop=parse_literal(metadata["crop"])).crop
    resize = "crop" if crop or is_exported else None
    if not resize and is_ultralytics and metadata["task"] == "classify":
        resize = "ultralytics"
    resize = metadata.get(_RESIZE_KEY, resize)
    return PreprocessingConfig(
        crop=crop,
        resize=None if resize == _UNSPECIFIED else resize,
        resize_settings=metadata.get(_RESIZE_SETTINGS_KEY),
        **normalization,
    )


def read_class_names(metadata: Mapping[str, str]) -> list[OutputNames] | None:
    """Return the output names under `classes`, or else under another exporter's key, if any.

    Raises:
        ValueError: If they are malformed, or two keys disagree.
    """
    keys = [_CLASSES_KEY] if _CLASSES_KEY in metadata else _OTHER_CLASSES_KEYS
    keys = [key for key in keys if key in metadata]
    with wrap_errors(" and ".join(keys), ValueError, hint="Pass --classes FILE."):
        candidates = [parse_class_names(parse_literal(metadata[key])) for key in keys]
        if any(candidate != candidates[0] for candidate in candidates):
            raise ValueError("they list different names")
    return candidates[0] if candidates else None


def build_metadata(model: ExternalModel, original: Mapping[str, str]) -> dict[str, str]:
    """Return the metadata of a file that contains `model` and its input normalization.

    Args:
        model: The model, with the user's flags applied.
        original: The model's own metadata. It is kept, except that `mean` and `std` become those
            of the new input.
    """
    preprocessing = model.preprocessing
    values = {key: value for key, value in IDENTITY_NORMALIZATION.items() if key in original}
    values[_CLASSES_KEY] = list(map(format_label, model.classes or []))
    values |= {"crop": preprocessing.crop, POOLS_KEY: model.pools_outputs}
    strings = {
        _RESIZE_KEY: preprocessing.resize or _UNSPECIFIED,
        _RESIZE_SETTINGS_KEY: preprocessing.resize_settings,
        SCORE_TYPE_KEY: model.score_type,
        OUTPUT_KEY: model.onnx and model.onnx.output_name,
    }
    return (
        {key: value for key, value in original.items() if key not in strings}
        | {key: json.dumps(value) for key, value in values.items() if value}
        | {key: value for key, value in strings.items() if value}
    )
