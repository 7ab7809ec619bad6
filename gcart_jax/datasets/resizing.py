"""Resizing images to a model's input size while decoding them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.decoding import DecodedImage, Decoder, Resize, decode_image
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.overlap import ORIGINAL_HASHES
from gcart_jax.datasets.split import Split
from gcart_jax.image_io.resize import resize_and_center_crop


@dataclass(frozen=True)
class CenterCrop:
    """The `Resize` of `data.size` and `data.crop`."""

    size: tuple[int, int]
    crop: float | None

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return resize_and_center_crop(pixels, self.size, self.crop)


def decode_resized(name: str, content: bytes, resize: Resize | None) -> DecodedImage:
    """Decode a file for a classifier. Only `CenterCrop` lets the decoder downscale a JPEG."""
    min_side = None
    if isinstance(resize, CenterCrop):
        min_side = round(2 * max(resize.size) / (resize.crop or 1))
    image = decode_image(name, content, min_side)
    return image if resize is None else image._replace(pixels=resize(image.pixels))


def build_resizing_decoder(config: DataConfig, resize: Resize | None) -> tuple[Decoder, Resize]:
    """Return a decoder and the resize that it applies: `resize`, or else that of `config`."""
    if resize is None:
        assert config.size is not None
        resize = CenterCrop(config.size, config.crop)
    return partial(decode_resized, resize=resize), resize


def resize_lazily(pixels: np.ndarray, resize: Resize) -> LazyPixels:
    """Wrap NHWC images that need no decoder, so that each is resized on access."""
    return LazyPixels.from_decoder(
        len(pixels), lambda row: DecodedImage(resize(pixels[row]), lambda: pixels[row]), str
    )


def register_resized_images(example_hashes: np.ndarray) -> None:
    """Record rows of (original, resized) hashes, so that the arrays keep their identity."""
    ORIGINAL_HASHES.update((resized, original) for original, resized in example_hashes.tolist())


def resize_split(split: Split, resize_images: Callable[[np.ndarray], np.ndarray]) -> Split:
    """Apply a function of NHWC arrays to a split's pixels, and keep the original hashes."""
    pixels = resize_images(split.pixels[:])
    return replace(split, pixels=pixels, original_hashes=split.hashes[:, 0])
