"""Conversion of timm's and torchvision's ResNet weights and configs to `ResNet`'s."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from gcart_jax.arrays import Variables
from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.errors import ConfigError, ModelError
from gcart_jax.models.resnet import ResNet

# Others, such as resnetaa50 and resnet50_gn, have the same tensors but a different forward pass.
_STANDARD_ARCHITECTURES = re.compile(r"(tv_|ssl_|swsl_)?resnet\d+|gluon_resnet\d+_v1b")
_SUPPORTED_MODEL_ARGS = {"layers", "channels", "num_classes", "drop_rate", "drop_path_rate"}
_DEFAULT_CROP = 0.875
_LAYER_NUMBERS = {"first": 1, "second": 2, "third": 3}
TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


class HeadPreprocessing(NamedTuple):
    """The resizing with which a classification head was trained."""

    size: tuple[int, int] | None = None
    crop: float | None = None
    unsupported: str | None = None
    """A setting in config.json that differs from the bicubic central crop of `data.size`."""


def parse_timm_config(
    description: Mapping[str, Any], config: ResNetConfig
) -> tuple[ResNetConfig, HeadPreprocessing]:
    """Read timm's config.json, with timm's defaults for the resizing.

    Args:
        description: The parsed file.
        config: The user's backbone config, which gets the file's `mean` and `std`.

    Returns:
        The updated `config`, and the head's preprocessing.

    Raises:
        ModelError: If the file does not describe a standard ResNet.
        ConfigError: If its `mean` or `std` contradicts `config`.
    """
    settings = {**description.get("pretrained_cfg", {}), **description}
    _check_standard_resnet(description, settings.get("global_pool", "avg"))
    normalization: dict[str, Any] = {
        key: tuple(map(float, settings[key])) for key in ("mean", "std") if key in settings
    }
    for key, value in normalization.items():
        if getattr(config, key) not in (getattr(ResNetConfig, key), value):
            raise ConfigError(f"config.json has {key} {list(value)}, so remove backbone.{key}")
    unsupported = [
        f"{key} {settings[key]!r}"
        for key, supported in (("crop_mode", "center"), ("interpolation", "bicubic"))
        if (settings.get(key) or supported) != supported
    ]
    input_size = settings.get("input_size")
    crop = settings.get("crop_pct") or _DEFAULT_CROP
    preprocessing = HeadPreprocessing(
        input_size and (input_size[1], input_size[2]),
        crop if crop != 1 else None,
        " and ".join(unsupported) or None,
    )
    return replace(config, **normalization), preprocessing


def _check_standard_resnet(description: Mapping[str, Any], global_pool: str) -> None:
    """Raise `ModelError` for the first setting of config.json that changes the forward pass."""
    unsupported = {}
    if not _STANDARD_ARCHITECTURES.fullmatch(description["architecture"]):
        unsupported["architecture"] = description["architecture"]
    if global_pool != "avg":
        unsupported["global_pool"] = global_pool
    for name, value in (description.get("model_args") or {}).items():
        if name not in _SUPPORTED_MODEL_ARGS:
            unsupported[name] = value
    if unsupported:
        name, value = next(iter(unsupported.items()))
        raise ModelError(f"config.json has {name} {value!r}, which is not a standard ResNet's")


def parse_label_names(description: Mapping[str, Any]) -> list[str] | None:
    """Return the output names in a parsed config.json, or None if it has none."""
    settings = {**description.get("pretrained_cfg", {}), **description}
    names = settings.get("label_names") or settings.get("labels") or []
    if isinstance(names, Mapping):
        names = [names[str(index)] for index in range(len(names))]
    # Transformers saves these placeholders for unnamed outputs.
    is_unnamed = all(name == f"LABEL_{index}" for index, name in enumerate(names))
    return None if is_unnamed else list(map(str, names))


def convert_timm_weights(
    tensors: Mapping[str, np.ndarray], config: ResNetConfig
) -> tuple[ResNetConfig, Variables]:
    """Convert a ResNet's state dict to Flax variables.

    Args:
        tensors: The state dict, with timm's or torchvision's names. The head may be missing.
        config: The user's backbone config.

    Returns:
        `config` with the architecture that `tensors` imply, and the variables for it.

    Raises:
        ModelError: If a tensor is unexpected, missing or of the wrong shape.
    """
    tensors = _normalize_names(tensors)
    config = _infer_architecture(tensors, config)
    has_head = "fc.weight" in tensors
    module = ResNet(config, len(tensors["fc.weight"]) if has_head else 1)
    shapes = flatten_dict(jax.eval_shape(module.init, jax.random.key(0), jnp.zeros((1, 8, 8, 3))))
    paths = {_to_timm_name(path): path for path in shapes if has_head or "head" not in path}
    unexpected_names = sorted(tensors.keys() - paths.keys())
    if unexpected_names:
        raise ModelError(f"tensor {unexpected_names[0]} is not part of a standard ResNet")
    arrays = {}
    for name, path in paths.items():
        flax_shape = shapes[path].shape
        axes = _get_torch_axes(len(flax_shape))
        expected_shape = tuple(flax_shape[axis] for axis in axes)
        if name not in tensors:
            raise ModelError(f"tensor {name} is missing, expected shape {expected_shape}")
        actual_shape = np.shape(tensors[name])
        if actual_shape != expected_shape:
            raise ModelError(f"tensor {name} has shape {actual_shape}, expected {expected_shape}")
        arrays[path] = np.asarray(tensors[name], np.float32).transpose(np.argsort(axes))
    return config, unflatten_dict(arrays)


def build_timm_state_dict(variables: Variables) -> dict[str, np.ndarray]:
    """Invert `convert_timm_weights`: return a `ResNet`'s variables as timm's state dict."""
    tensors = {}
    for path, array in flatten_dict(variables).items():
        name = _to_timm_name(path)
        tensors[name] = np.ascontiguousarray(array.transpose(_get_torch_axes(array.ndim)))
        if name.endswith(".running_mean"):
            tensors[name.replace("running_mean", "num_batches_tracked")] = np.zeros((), np.int64)
    return tensors


def _get_torch_axes(rank: int) -> tuple[int, ...]:
    """Return the permutation from a Flax array's axes to PyTorch's."""
    return (3, 2, 0, 1) if rank == 4 else tuple(reversed(range(rank)))


def _infer_architecture(tensors: Mapping[str, np.ndarray], config: ResNetConfig) -> ResNetConfig:
    """Return `config` with the stages, widths and block type that `tensors` imply."""

    def count_blocks(stage: int) -> int:
        names = (f"layer{stage}.{block}.conv1.weight" for block in count())
        return len(list(takewhile(tensors.__contains__, names)))

    blocks = tuple(takewhile(bool, map(count_blocks, count(1))))
    if not blocks:
        raise ModelError("tensor layer1.0.conv1.weight is missing, so this is not a timm ResNet")
    stages = range(1, len(blocks) + 1)
    return replace(
        config,
        widths=tuple(len(tensors[f"layer{stage}.0.conv1.weight"]) for stage in stages),
        blocks=blocks,
        block="bottleneck" if "layer1.0.conv3.weight" in tensors else "basic",
        stem="imagenet",
        stem_stride=1,
    )


def _normalize_names(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Strip a wrapper's prefix, such as `module.`, and rename a sequential head to `fc`."""
    stems = [name for name in tensors if re.fullmatch(r"(.*\.)?conv1\.weight", name)]
    prefix = min(stems, key=len, default="").removesuffix("conv1.weight")
    names = {name.removeprefix(prefix): name for name in tensors if "num_batches" not in name}
    matches = [re.match(r"(fc\.\d+)\.", name) for name in names]
    heads = {match[1] for match in matches if match}
    # A layer without weights before the linear one is assumed to be dropout.
    head = heads.pop() if len(heads) == 1 and heads <= {"fc.0", "fc.1"} else "fc"
    return {re.sub(f"^{head}", "fc", name): tensors[key] for name, key in names.items()}


def _to_timm_name(path: tuple[str, ...]) -> str:
    """Return timm's name for the Flax variable at `path`, which starts with the collection."""
    _, module_name, *submodules, variable = path
    variable = TORCH_NAMES.get(variable, variable)
    if module_name == "head":
        return f"fc.{variable}"
    layer_type = "conv" if submodules[-1] == "conv" else "bn"
    if module_name == "stem":
        return f"{layer_type}1.{variable}"
    stage, block = map(int, re.findall(r"\d+", module_name))
    if submodules[0] in _LAYER_NUMBERS:
        layer = f"{layer_type}{_LAYER_NUMBERS[submodules[0]]}"
    else:
        layer = "downsample.0" if layer_type == "conv" else "downsample.1"
    return f"layer{stage}.{block - 1}.{layer}.{variable}"
