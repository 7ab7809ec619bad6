"""timm's transforms and Transformers' image processors, run by those libraries themselves."""

import json
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gcart_jax.compare.adapters.preprocessing import PreprocessingConfig
from gcart_jax.compare.adapters.resizing import ResizeError
from gcart_jax.errors import require_extra

with require_extra("A timm or Transformers model's preprocessing", "torch"):
    import timm

LOCAL_ONLY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_PROCESSOR_FILE = "preprocessor_config.json"
_PROCESSOR_FILES = (_PROCESSOR_FILE, "processor_config.json")
_UINT16_PER_LEVEL = 257


def read_timm_preprocessing(pretrained_config: dict[str, Any]) -> PreprocessingConfig:
    """Return the preprocessing that timm itself resolves from a model's `pretrained_cfg`."""
    settings = timm.data.resolve_data_config(pretrained_cfg=pretrained_config)
    channel_count, height, width = settings["input_size"]
    if channel_count != 3:
        raise ValueError(f"it takes {channel_count} channels, expected 3 (RGB)")
    return PreprocessingConfig(
        (height, width),
        settings["crop_pct"] if settings["crop_pct"] < 1 else None,
        "nchw",
        tuple(settings["mean"]),
        tuple(settings["std"]),
        resize="timm",
        resize_settings=json.dumps(settings),
    )


def read_transformers_preprocessing(directory: Path) -> PreprocessingConfig:
    """Return the preprocessing of the image processor in `directory`, if there is one."""
    import transformers

    if not any((directory / name).is_file() for name in _PROCESSOR_FILES):
        return PreprocessingConfig(layout="nchw")
    processor = transformers.AutoImageProcessor.from_pretrained(directory, **LOCAL_ONLY)
    settings = json.loads(processor.to_json_string())
    public_settings = json.dumps(
        {key: settings[key] for key in settings if not key.startswith("_")}
    )
    return _measure_processor(public_settings)


@dataclass(frozen=True)
class TimmResize:
    """timm's evaluation transform for the data config `settings`, without its normalization."""

    settings: str
    size: tuple[int, int]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        settings = json.loads(self.settings) | {"input_size": (3, *self.size), "normalize": False}
        if pixels.dtype == np.uint8:
            resized = timm.data.create_transform(**settings)(Image.fromarray(pixels))
            return np.ascontiguousarray(resized.numpy().transpose(1, 2, 0))
        # Pillow holds 16-bit precision only in single-channel images. `mean` is the border's fill.
        planes = [
            timm.data.create_transform(**settings | {"mean": [mean]})(Image.fromarray(plane))[0]
            for mean, plane in zip(
                settings["mean"], _convert_to_levels(pixels).transpose(2, 0, 1), strict=True
            )
        ]
        return _convert_from_levels(np.dstack(planes), pixels.dtype)


@dataclass(frozen=True)
class TransformersResize:
    """The image processor with the config `settings`, with its normalization inverted."""

    settings: str
    size: tuple[int, int]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        native = _measure_processor(self.settings)
        processor = _build_processor(_scale_settings(self.settings, native.size, self.size))
        image = pixels if pixels.dtype == np.uint8 else _convert_to_levels(pixels)
        values = _run_processor(processor, image)
        if values.shape[:2] != self.size:
            raise ResizeError(
                f"its image processor does not return {self.size[1]}x{self.size[0]} for every image"
            )
        levels = 255 * (values * np.array(native.std) + np.array(native.mean))
        return _convert_from_levels(levels[..., ::-1] if native.is_bgr else levels, pixels.dtype)


@lru_cache(8)
def _build_processor(settings: str) -> Any:
    import transformers

    with tempfile.TemporaryDirectory() as directory:
        Path(directory, _PROCESSOR_FILE).write_text(settings)
        return transformers.AutoImageProcessor.from_pretrained(directory, **LOCAL_ONLY)


@lru_cache(8)
def _measure_processor(settings: str) -> PreprocessingConfig:
    """Solve for the processor's affine map from its outputs, since its keys vary by model."""
    processor = _build_processor(settings)
    outputs = [
        _run_processor(processor, np.full((224, 224, 3), color, np.uint8))
        for color in (0, 255, (255, 0, 0))
    ]
    height, width, _ = outputs[0].shape
    black, white, red = (output[height // 2, width // 2].astype(float) for output in outputs)
    std = 1 / (white - black)
    return PreprocessingConfig(
        (height, width),
        None,
        "nchw",
        tuple((0.0 - black * std).round(6).tolist()),
        tuple(std.round(6).tolist()),
        is_bgr=bool(((red - black) * std).argmax() == 2),
        resize="transformers",
        resize_settings=settings,
    )


def _run_processor(processor: Any, image: np.ndarray) -> np.ndarray:
    batch = processor([np.array(image)], return_tensors="pt", input_data_format="channels_last")
    return np.asarray(batch["pixel_values"][0].numpy().transpose(1, 2, 0))


def _scale_settings(
    settings: str, native_size: tuple[int, int] | None, size: tuple[int, int]
) -> str:
    """Scale every length in a processor's config by `size / native_size`, for `--size`."""
    if native_size is None or native_size == size:
        return settings
    ratios = dict(zip(("height", "width"), np.divide(size, native_size).tolist(), strict=True))
    config = json.loads(settings)
    for lengths in filter(None, map(config.get, ("size", "crop_size"))):
        for key, length in lengths.items():
            lengths[key] = length and round(length * ratios.get(key, max(ratios.values())))
    return json.dumps(config)


def _convert_to_levels(pixels: np.ndarray) -> np.ndarray:
    """Convert uint16 pixels to float32 values in [0, 255]."""
    return pixels.astype(np.float32) / _UINT16_PER_LEVEL


def _convert_from_levels(levels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.rint(levels.clip(0, 255) * (np.iinfo(dtype).max / 255)).astype(dtype)
