"""Resizing of 8-bit, 16-bit and floating-point RGB images with Pillow's filters."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageOps


def resize_and_center_crop(
    pixels: np.ndarray, size: Sequence[int] | None, crop: float | None = None
) -> np.ndarray:
    """Scale HWC `pixels` to cover (height, width) `size` / `crop`, then center-crop to `size`."""
    if size is None:
        return pixels
    height, width = size
    margin = (1 - (crop or 1)) / 2
    return apply_resampling(
        pixels, lambda image: ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC, margin)
    )


def apply_resampling(
    pixels: np.ndarray, resample: Callable[[Image.Image], Image.Image]
) -> np.ndarray:
    """Apply `resample` to HWC `pixels`: per channel unless uint8, Pillow's only RGB dtype."""
    if pixels.dtype == np.uint8:
        return np.asarray(resample(Image.fromarray(pixels)))
    planes = (Image.fromarray(pixels[..., channel].astype(np.float32)) for channel in range(3))
    result = np.dstack([np.asarray(resample(plane)) for plane in planes])
    if pixels.dtype == np.uint16:  # Filter overshoot would raise the detected bit depth.
        return np.rint(result.clip(0, pixels.max())).astype(np.uint16)
    return result.clip(0, 1)
