"""Operations on NHWC images for the training simulators.

A simulator is a long chain of elementwise operations. On a CPU, XLA fuses the chain and recomputes
it for each consumer, so a `pipeline_stage` ends with a fusion barrier there. Its reference
implementation, which a GPU runs, is the undecorated function.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images
from gcart_jax.runtime.dispatch import apply_fusion_barrier

Parameters = ParamSpec("Parameters")
GrayImages = Float32[Array, "batch height width 1"]

_JPEG_BLOCK_SIZE = 8
_BLUR_GRID_SIZE = 8


def pipeline_stage(function: Callable[Parameters, Array]) -> Callable[Parameters, Array]:
    """Decorate `function` so that its result is computed once, however many consumers it has."""

    @functools.wraps(function)
    def run_stage(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Array:
        return apply_fusion_barrier(function(*args, **kwargs))

    return run_stage


@pipeline_stage
def select_images(condition: Array, if_true: Array, if_false: Array) -> Images:
    """Choose between two batches by a broadcast `condition`."""
    return jnp.where(condition, if_true, if_false)


@pipeline_stage
def scale_images(images: Images, gain: Array) -> Images:
    """Multiply by a broadcast `gain`."""
    return images * gain


@pipeline_stage
def clip_images(images: Images) -> Images:
    """Clip to [0, 1]."""
    return images.clip(0, 1)


def to_gray(images: Images) -> GrayImages:
    """Average the channels. XLA fuses additions with their operands, but not a reduction."""
    return (images[..., :1] + images[..., 1:2] + images[..., 2:]) / 3


@pipeline_stage
def compute_gray_once(images: Images) -> GrayImages:
    """Return `to_gray(images)`, for a result that has many consumers."""
    return to_gray(images)


def blur_coarsely(gray: GrayImages) -> GrayImages:
    """Resize to 8x8 and back, bilinearly."""
    coarse = jax.image.resize(gray, (len(gray), _BLUR_GRID_SIZE, _BLUR_GRID_SIZE, 1), "linear")
    return jax.image.resize(coarse, gray.shape, "linear")


def blur_3x3(images: Array, side_weight: Array) -> Array:
    """Convolve rows and columns with [w, 1 - 2w, w], where w is `side_weight`. Edges repeat."""
    center_weight = 1 - 2 * side_weight
    padded = jnp.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge")
    rows = side_weight * (padded[:, :-2] + padded[:, 2:]) + center_weight * padded[:, 1:-1]
    return side_weight * (rows[:, :, :-2] + rows[:, :, 2:]) + center_weight * rows[:, :, 1:-1]


def simulate_jpeg(images: Images, luma_step: Array) -> Images:
    """Quantize each 8x8 block's DCT coefficients by `luma_step`, and 2.5 times that for chroma."""
    _, height, width, _ = images.shape
    gray = to_gray(images)
    planes = jnp.moveaxis(jnp.concatenate([gray, images[..., ::2] - gray], axis=-1), -1, 1)
    padding = (0, 0), (0, 0), (0, -height % _JPEG_BLOCK_SIZE), (0, -width % _JPEG_BLOCK_SIZE)
    planes = jnp.pad(planes, padding, "edge")
    vertical_dct, horizontal_dct = map(_build_block_dct, planes.shape[2:])
    steps = luma_step * np.array([1, 2.5, 2.5], np.float32).reshape(1, 3, 1, 1)
    coefficients = jnp.round((planes @ horizontal_dct.T).mT @ vertical_dct.T / steps) * steps
    decoded = (coefficients @ vertical_dct).mT @ horizontal_dct
    gray, red, blue = jnp.unstack(decoded[..., :height, :width], axis=1)
    return jnp.stack([gray + red, gray - red - blue, gray + blue], axis=-1)


def _build_block_dct(length: int) -> np.ndarray:
    """Return the block-diagonal matrix of orthonormal 8-point DCT-IIs."""
    indices = np.arange(_JPEG_BLOCK_SIZE)
    basis = np.cos(np.pi * indices[:, None] * (indices + 0.5) / _JPEG_BLOCK_SIZE)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return np.kron(np.eye(length // _JPEG_BLOCK_SIZE), basis).astype(np.float32)
