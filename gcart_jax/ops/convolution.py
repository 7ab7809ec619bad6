"""Convolutions of NHWC features. The reference implementation is `lax.conv_general_dilated`."""

import math
from collections.abc import Callable
from typing import TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from gcart_jax.arrays import ChannelVector, Features, Kernel
from gcart_jax.ops.cpu.convolution import convolve_cpu, prefers_winograd
from gcart_jax.ops.cpu.winograd import convolve_transformed, split_into_chunks, transform_kernel
from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

Module = TypeVar("Module", bound=nn.Module)

FOLDED_COLLECTION = "folded"
"""The Flax collection of kernels with BatchNorm folded in, for inference. It is never stored."""


def select_convolution() -> Callable[..., Array]:
    """Return `lax.conv_general_dilated`, or its CPU replacement with the same signature."""
    return convolve_cpu if is_cpu_tuning_enabled() else jax.lax.conv_general_dilated


def convolve(features: Features, kernel: Kernel, padding: int, stride: int = 1) -> Features:
    """Convolve `features` with an HWIO `kernel`, after adding `padding` zeros on every side."""
    implementation = select_convolution()
    options = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), "precision": HIGHEST_PRECISION}
    return implementation(features, kernel, (stride, stride), [(padding, padding)] * 2, **options)


def prepare_kernel(kernel: Kernel, stride: int) -> Array:
    """Precompute the part of `convolve_prepared` that depends only on `kernel`."""
    uses_winograd = is_cpu_tuning_enabled() and prefers_winograd(kernel.shape, stride)
    return transform_kernel(kernel, stride) if uses_winograd else kernel


def convolve_prepared(
    features: Features, kernel: Array, bias: ChannelVector, stride: int
) -> Features:
    """Convolve with the result of `prepare_kernel`, and add `bias`, in the dtype of `features`."""
    if kernel.ndim == 3:
        output = convolve_transformed(features.astype(jnp.float32), kernel, stride)
    else:
        output = convolve(features, kernel.astype(features.dtype), len(kernel) // 2, stride)
    return (output + bias.astype(output.dtype)).astype(features.dtype)


def apply_stage(
    stage: Callable[[Module, Features], Features],
    module: Module,
    features: Features,
    stride: int,
    width: int,
) -> Features:
    """Compute `stage(module, features)`, which downsamples by `stride` to `width` channels.

    With folded weights the images are independent. The CPU implementation then loops over chunks
    of the batch whose feature maps stay in the cache from one layer to the next.
    """
    scope = module.scope
    if (
        not is_cpu_tuning_enabled()
        or scope is None
        or scope.mutable
        or scope.is_collection_empty(FOLDED_COLLECTION)
    ):
        return stage(module, features)
    map_size = [math.ceil(side / stride) for side in features.shape[1:3]]
    scan = nn.scan(
        lambda module, _, chunk: (None, stage(module, chunk)),
        variable_broadcast=True,
        check_constancy_invariants=False,
    )
    _, outputs = scan(module, None, split_into_chunks(features, (*map_size, width)))
    return jax.lax.collapse(outputs, 0, 2)[: len(features)]
