"""A ResNet run as a directory that timm loads: model.safetensors and config.json."""

import importlib.util
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.errors import ModelError, OutputConflictError, wrap_errors
from gcart_jax.inference.classifier import Model
from gcart_jax.models.timm_weights import build_timm_state_dict
from gcart_jax.runs.frontend_weights import select_submodule
from gcart_jax.runs.layout import RECORD_FILE
from gcart_jax.runs.resolve import HUB_CONFIG_FILE, HUB_WEIGHTS_FILE
from gcart_jax.runtime.atomic_write import write_bytes, write_json
from gcart_jax.runtime.dispatch import use_reference_implementations

_ARCHITECTURES: dict[tuple[str, tuple[int, ...]], str] = {
    ("basic", (2, 2, 2, 2)): "resnet18",
    ("basic", (3, 4, 6, 3)): "resnet34",
    ("bottleneck", (3, 4, 6, 3)): "resnet50",
    ("bottleneck", (3, 4, 23, 3)): "resnet101",
    ("bottleneck", (3, 8, 36, 3)): "resnet152",
}
_STAGE_COUNT = 4
_STEM_WIDTH = 64  # timm's standard stem has no other width.
_TOLERANCE = 1e-3  # As a fraction of the largest logit's magnitude, or of 1 if that is smaller.


def check_timm_destination(out: Path, overwrite: bool) -> None:
    """Raise `OutputConflictError` unless the two files may be written in the directory `out`."""
    if out.is_file() or (out / RECORD_FILE).exists():
        kind = "a file" if out.is_file() else "a run"
        raise OutputConflictError(f"{out} is {kind}. Choose a new directory as --out.")
    for name in (HUB_WEIGHTS_FILE, HUB_CONFIG_FILE):
        if (out / name).exists() and not overwrite:
            raise OutputConflictError(f"{out / name} exists. Add --overwrite to replace it.")


def write_timm_model(model: Model, out: Path) -> float | None:
    """Write a classifier's weights and config under timm's names.

    Args:
        model: A ResNet with the imagenet stem and no front-end.
        out: The directory. Nothing is written in it unless the check in timm passes.

    Returns:
        The largest difference between timm's logits and ours, or None if timm is not installed.

    Raises:
        ModelError: If timm cannot represent the model, or its logits differ from ours.
    """
    description = _describe_model(model)
    tensors = build_timm_state_dict(jax.device_get(select_submodule(model.variables, "backbone")))
    with wrap_errors(f"Cannot write {out}", OSError):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gcart-", dir=out.parent) as name:
            staging = Path(name)
            write_bytes(
                staging / HUB_WEIGHTS_FILE, safetensors.numpy.save(tensors, {"format": "pt"})
            )
            write_json(staging / HUB_CONFIG_FILE, description)
            has_timm = importlib.util.find_spec("timm") is not None
            difference = _verify_logits(model, staging, description) if has_timm else None
            out.mkdir(exist_ok=True)
            for file_name in (HUB_WEIGHTS_FILE, HUB_CONFIG_FILE):
                (staging / file_name).replace(out / file_name)
    return difference


def _describe_model(model: Model) -> dict[str, Any]:
    """Return the contents of config.json."""
    config = model.run.config
    backbone = config.backbone
    if config.frontend.kind != "baseline":
        raise ModelError(
            f"This run has the front-end {config.frontend.kind}, which timm cannot represent. "
            "Export it as an .onnx file."
        )
    if not (
        isinstance(backbone, ResNetConfig)
        and backbone.stem == "imagenet"
        and (len(backbone.widths), backbone.widths[0]) == (_STAGE_COUNT, _STEM_WIDTH)
    ):
        raise ModelError(
            f"--format timm needs a ResNet with backbone.stem imagenet and {_STAGE_COUNT} stages, "
            f"the first of width {_STEM_WIDTH}. Export this run as an .onnx file."
        )
    architecture = _ARCHITECTURES.get((backbone.block, backbone.blocks))
    description: dict[str, Any] = {
        "architecture": architecture or ("resnet18" if backbone.block == "basic" else "resnet50"),
        "num_classes": len(model.classes),
        "pretrained_cfg": {
            "input_size": [3, *model.run.data.image_size],
            "interpolation": "bicubic",
            "crop_pct": config.data.crop or 1.0,
            "crop_mode": "center",
            "mean": backbone.mean,
            "std": backbone.std,
            "num_classes": len(model.classes),
            "first_conv": "conv1",
            "classifier": "fc",
        },
    }
    if architecture is None or backbone.widths != ResNetConfig.widths:
        description["model_args"] = {"layers": backbone.blocks, "channels": backbone.widths}
    if model.classes != list(map(str, range(len(model.classes)))):
        description["label_names"] = model.classes
    return description


def _verify_logits(model: Model, directory: Path, description: dict[str, Any]) -> float:
    """Load `directory` with timm, and compare its logits with ours in float32."""
    from gcart_jax.compare.adapters.torch_models import open_torch

    shape = (2, *model.run.data.image_size, 3)
    images = np.random.RandomState(0).rand(*shape).astype(np.float32)
    images[1] *= 0.1
    actual = open_torch("the export", directory, description).compute_scores(images)
    expected = _compute_float32_logits(model, images)
    difference = float(np.abs(actual - expected).max())
    if not difference <= _TOLERANCE * max(float(np.abs(expected).max()), 1):
        raise ModelError(f"timm's logits differ from this run's by {difference:.1e}")
    return difference


def _compute_float32_logits(model: Model, images: np.ndarray) -> np.ndarray:
    backbone = replace(model.run.config.backbone, precision="float32").build(len(model.classes))
    with use_reference_implementations():
        return np.asarray(
            jax.jit(backbone.apply)(select_submodule(model.variables, "backbone"), images)
        )
