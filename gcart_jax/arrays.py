"""The package's array types, with their validation and conversions."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Bool, Float, Float32, Real, Shaped, UInt

from gcart_jax.errors import ConfigError, wrap_errors

Pixels = UInt[Array, "batch height width 3"]
AnyPixels = Real[Array, "batch _ _ 3"]
"""Integers in their dtype's full range, or floats in [0, 1]."""
Images = Float32[Array, "batch height width 3"]
"""RGB in [0, 1]. A front-end's output may leave that range."""
Mask = Bool[Array, "batch height width"]
"""True for the pixels that are included in an image's statistics."""
ValidMask = Float32[Array, "batch height width"]
"""A `Mask` as ones and zeros."""
Planes = Float32[Array, "#batch #3 points"]
"""One row for each channel, so that a reduction over its values reads contiguous memory."""
PixelCounts = Shaped[Array, "#batch #3 points"]
"""The multiplicity of each value of `Planes`: a mask, or histogram counts."""
Features = Float[Array, "batch _ _ _"]
PlanarFeatures = Float32[Array, "batch _ _ _"]
"""NCHW: one plane for each channel."""
PlanarMask = Float32[Array, "batch 1 _ _"]
ChannelVector = Float32[Array, "1 1 1 channels"]
Kernel = Float[Array, "size size _ _"]
Logits = Float[Array, "batch classes"]
Variables = dict[str, Any]
"""Flax collections: `params`, and `batch_stats` where there is BatchNorm."""

GAMMA = 2.2
"""Linear light is approximately `srgb ** GAMMA`."""
# Resizing overshoots [0, 1] by less than this. Standardized or [0, 255] images exceed it.
RANGE_TOLERANCE = 0.25


class PaddedPhotos(NamedTuple):
    """Photos of different sizes, zero-padded at the bottom and right to one size."""

    pixels: Any
    mask: Any


def apply_to_images(function: Callable[[np.ndarray], np.ndarray], images: ArrayLike) -> np.ndarray:
    """Validate one HWC image or an NHWC batch, and apply `function`, which takes a batch."""
    images = validate_images(images)
    return function(images[None])[0] if images.ndim == 3 else function(images)


def validate_images(images: ArrayLike, ranks: tuple[int, ...] = (3, 4)) -> np.ndarray:
    """Convert `images` to a NumPy array, and check its shape and dtype."""
    with wrap_errors("Cannot convert images to one array", ValueError):
        images = np.asarray(images)
    check_layout(images, ranks)
    return images


def check_layout(images: Array | np.ndarray, ranks: tuple[int, ...]) -> None:
    """Raise `ConfigError` for an invalid shape or dtype. This also works under `jax.jit`."""
    if images.ndim not in ranks or images.shape[-1] != 3 or 0 in images.shape[-3:]:
        layouts = {4: "(count, height, width, 3)", 3: "(height, width, 3)"}
        expected_shape = " or ".join(layouts[rank] for rank in reversed(ranks))
        raise ConfigError(f"images must have shape {expected_shape}, got {images.shape}.")
    if not jnp.issubdtype(images.dtype, jnp.floating) and images.dtype not in (np.uint8, np.uint16):
        raise ConfigError(f"images must be uint8, uint16 or floats, got {images.dtype}.")


def check_float_images(images: Array | np.ndarray) -> None:
    """Raise `ConfigError` unless `images` is an NHWC float batch, in [0, 1] if not traced."""
    check_layout(images, ranks=(4,))
    if not jnp.issubdtype(images.dtype, jnp.floating):
        raise ConfigError(f"A front-end's images must be floats in [0, 1], got {images.dtype}.")
    if not isinstance(images, jax.core.Tracer):
        check_range(np.asarray(images))


def check_range(images: np.ndarray) -> None:
    """Raise `ConfigError` if float `images` contain NaN or values far outside [0, 1]."""
    if jnp.issubdtype(images.dtype, jnp.floating):
        minimum, maximum = images.min(initial=1), images.max(initial=0)
        if not minimum >= -RANGE_TOLERANCE or not maximum <= 1 + RANGE_TOLERANCE:
            outlier = maximum if minimum >= -RANGE_TOLERANCE else minimum
            raise ConfigError(f"Float images must lie in [0, 1], got {outlier}.")


def validate_range(tile: np.ndarray) -> np.ndarray:
    """Return `tile` after `check_range`. Checking just before use reads it from memory once."""
    check_range(tile)
    return tile


def get_white_level(dtype: np.dtype) -> int:
    """Return the pixel value of white: the maximum of an unsigned `dtype`, or 1 for floats."""
    return np.iinfo(dtype).max if dtype.kind == "u" else 1


def to_images(pixels: Real[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """Convert `pixels` to float32, dividing integers by their dtype's maximum."""
    if jnp.issubdtype(pixels.dtype, jnp.floating):
        return pixels.astype(jnp.float32)
    return pixels.astype(jnp.float32) / jnp.iinfo(pixels.dtype).max


def from_images(images: Float32[Array, "*shape"], dtype: DTypeLike) -> Real[Array, "*shape"]:
    """Invert `to_images`. Values are clipped and rounded only for an integer `dtype`."""
    if jnp.issubdtype(dtype, jnp.floating):
        return images.astype(dtype)
    # Through int32, since ONNX's converter guards a direct cast with three slow operations.
    return jnp.round(jnp.clip(images, 0, 1) * jnp.iinfo(dtype).max).astype(jnp.int32).astype(dtype)


def to_min_bit_depth(images: np.ndarray) -> np.ndarray:
    """Convert `images` to uint8 if that is lossless, and otherwise to uint16."""
    if images.dtype.kind != "u":
        images = np.rint(np.asarray(images, np.float32).clip(0, 1) * 65535).astype(np.uint16)
    if images.dtype == np.uint8 or (images[:1] % 257).any() or (images % 257).any():
        return images
    return (images >> 8).astype(np.uint8)


def to_planes(images: Shaped[Array, "batch _ _ channels"]) -> Shaped[Array, "batch channels _"]:
    return jnp.moveaxis(images, -1, 1).reshape(images.shape[0], images.shape[-1], -1)


def from_planes(planes: Shaped[Array, "batch 3 _"], like: Array) -> Shaped[Array, "batch _ _ 3"]:
    return jnp.moveaxis(planes, 1, -1).reshape(like.shape)


def merge_variables(variables: Variables, replacements: Variables) -> Variables:
    """Return `variables` with each leaf of `replacements` substituted at its path."""
    return unflatten_dict(flatten_dict(variables) | flatten_dict(replacements))


def digest_pytree(tree: dict[str, Any]) -> str:
    """Return the hexadecimal SHA-256 of each leaf's path, dtype, shape and content."""
    digest = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        array = np.asarray(leaf)
        name = "/".join(entry.key for entry in path)
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
