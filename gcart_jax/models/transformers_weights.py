"""Conversion of a Transformers ResNet's tensor names and configs to timm's."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gcart_jax.errors import ModelError

PROCESSOR_FILE = "preprocessor_config.json"
# Any other value changes the forward pass, and none of the tensors.
_STANDARD_SETTINGS = {
    "model_type": "resnet",
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}
_INTERPOLATIONS = {2: "bilinear", 3: "bicubic"}  # By Pillow's constant.
_MIN_SQUASHED_SIDE = 384  # From this size on, the image processor resizes without cropping.
_RESNET_TENSOR = re.compile(
    r"(?:resnet\.)?(?:embedder\.embedder|encoder\.stages\.(?P<stage>\d+)\.layers\.(?P<block>\d+)\."
    r"(?:layer\.(?P<layer>\d+)|shortcut))\.(?P<type>convolution|normalization)\.(?P<variable>\w+)"
)


def convert_tensor_names(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give a Transformers ResNet's tensors timm's names. Any other name is kept."""
    return {_to_timm_name(name): tensor for name, tensor in tensors.items()}


def convert_transformers_config(
    model_config: Mapping[str, Any], processor_config: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the timm config.json that is equivalent to a Transformers ResNet's two configs.

    Args:
        model_config: The parsed config.json.
        processor_config: The parsed `PROCESSOR_FILE`, or an empty mapping if there is none.

    Returns:
        The config, for `parse_timm_config` and `parse_label_names`.

    Raises:
        ModelError: If the model is not a standard ResNet, or takes values outside [0, 1].
    """
    for key, expected in _STANDARD_SETTINGS.items():
        if model_config.get(key, expected) != expected:
            raise ModelError(
                f"config.json has {key} {model_config[key]!r}, which is not a standard ResNet's"
            )
    # The tensors, not this architecture name, determine the depth.
    description = {"architecture": "resnet50", "label_names": model_config.get("id2label")}
    return description | (_convert_processor_config(processor_config) if processor_config else {})


def _convert_processor_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the settings of ConvNeXt's image processor, which ResNets use, with its defaults."""
    scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
    if not np.isclose(scale, 1 / 255):
        raise ModelError(f"{PROCESSOR_FILE} scales pixels by {scale}, expected 1/255")
    size = config.get("size", _MIN_SQUASHED_SIDE)
    size = size if isinstance(size, Mapping) else {"shortest_edge": size}
    side = size.get("shortest_edge")
    is_cropped = side is not None and side < _MIN_SQUASHED_SIDE
    normalizes = config.get("do_normalize", True)
    return {
        "input_size": [3, size.get("height", side), size.get("width", side)],
        "crop_pct": config.get("crop_pct") if is_cropped else 1,
        "crop_mode": "center" if is_cropped else "squash",
        "interpolation": _INTERPOLATIONS.get(config.get("resample", 3), "another filter"),
        "mean": np.broadcast_to(config.get("image_mean", 0.5) if normalizes else 0, 3),
        "std": np.broadcast_to(config.get("image_std", 0.5) if normalizes else 1, 3),
    }


def _to_timm_name(name: str) -> str:
    match = _RESNET_TENSOR.fullmatch(name)
    if match is None:
        return re.sub(r"^classifier\.1\.", "fc.", name)
    is_convolution = match["type"] == "convolution"
    layer = f"{'conv' if is_convolution else 'bn'}{int(match['layer'] or 0) + 1}"
    if match["stage"] is None:
        return f"{layer}.{match['variable']}"
    if match["layer"] is None:
        layer = "downsample.0" if is_convolution else "downsample.1"
    return f"layer{int(match['stage']) + 1}.{match['block']}.{layer}.{match['variable']}"
