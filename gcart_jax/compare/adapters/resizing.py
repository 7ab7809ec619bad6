"""Resizing a decoded image to a model's input size, as that model's own pipeline does."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from gcart_jax.compare.adapters.preprocessing import PreprocessingConfig
from gcart_jax.datasets.decoding import Resize
from gcart_jax.datasets.resizing import CenterCrop
from gcart_jax.image_io.resize import apply_resampling


class ResizeError(Exception):
    """An unusable resize config. It is no `GcartError`, so that it is not reported per file."""


def build_resize(preprocessing: PreprocessingConfig) -> Resize | None:
    """Return the model's resizing, or None if it takes images of any size.

    Raises:
        GcartError: If the library that implements the resizing is not installed.
    """
    size = preprocessing.size
    method = preprocessing.resize
    if size is None:
        return None
    if method == "crop":
        return CenterCrop(size, preprocessing.crop)
    if preprocessing.resize_settings is None:
        return _PillowResize(method, size, preprocessing.crop)
    from gcart_jax.compare.adapters.processors import TimmResize, TransformersResize

    resize_type = TimmResize if method == "timm" else TransformersResize
    return resize_type(preprocessing.resize_settings, size)


@dataclass(frozen=True)
class _PillowResize:
    """Resizes as Ultralytics does, or else squashes the central `crop` fraction of each side."""

    method: str | None
    size: tuple[int, int]
    crop: float | None

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        target = self.size[::-1]
        if self.method == "ultralytics":
            bilinear = Image.Resampling.BILINEAR
            return apply_resampling(pixels, partial(ImageOps.fit, size=target, method=bilinear))
        # Cropping and squashing agree if the crop would remove less than one source pixel.
        excess = max(width - height * target[0] / target[1], height - width * target[1] / target[0])
        if self.method is None and excess >= 1:
            raise ResizeError(
                f"it takes {target[0]}x{target[1]}, and does not specify how an image of another "
                f"aspect ratio, such as {width}x{height}, is resized"
            )
        margin = (1 - (self.crop or 1)) / 2
        box = (margin * width, margin * height, (1 - margin) * width, (1 - margin) * height)
        return apply_resampling(
            pixels, lambda image: image.resize(target, Image.Resampling.BICUBIC, box)
        )
