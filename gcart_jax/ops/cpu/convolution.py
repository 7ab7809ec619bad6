"""Convolutions as matrix products, which XLA computes and differentiates much faster on a CPU.

A 3x3 convolution of many channels uses `winograd.py`. When differentiated, the others use im2col:
one product of the kernel with the input's patches.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from gcart_jax.arrays import Features, Kernel
from gcart_jax.ops.cpu.padding import extract_taps
from gcart_jax.ops.cpu.winograd import convolve_transformed, transform_kernel

_MIN_WINOGRAD_CHANNELS = 32  # Below this, the transforms cost more than they save.
_MAX_WINOGRAD_PIXELS = 2**18  # Tiles take five times the memory of the features.


def prefers_winograd(kernel_shape: Sequence[int], stride: int) -> bool:
    """Return whether a convolution with this HWIO kernel is faster by Winograd's method."""
    has_many_channels = kernel_shape[2] >= _MIN_WINOGRAD_CHANNELS
    return has_many_channels and tuple(kernel_shape[:2]) == (3, 3) and stride <= 2


def convolve_cpu(
    features: Features,
    kernel: Kernel,
    strides: tuple[int, ...],
    padding: Sequence[tuple[int, int]],
    **options: Any,
) -> Features:
    """Compute `lax.conv_general_dilated` on NHWC `features` by the fastest algorithm."""
    _, height, width, input_count = features.shape
    stride = strides[0]
    reference: Callable[..., Array] = partial(
        jax.lax.conv_general_dilated, window_strides=strides, padding=padding, **options
    )
    is_supported = (
        (kernel.shape[:2] in ((1, 1), (3, 3)) or (*kernel.shape[:2], stride) == (7, 7, 2))
        and tuple(strides) == (stride, stride)
        and list(padding) == [(len(kernel) // 2,) * 2] * 2
        and all(set(options.get(name) or [1]) == {1} for name in ("lhs_dilation", "rhs_dilation"))
    )
    if is_supported and stride == 1 and kernel.shape == (3, 3, 1, input_count):
        return _convolve_depthwise(features, kernel)
    if not is_supported or kernel.shape[2] != input_count:
        return reference(features, kernel)

    uses_winograd = (
        prefers_winograd(kernel.shape, stride) and height * width <= _MAX_WINOGRAD_PIXELS
    )
    algorithm = _convolve_winograd if uses_winograd else _convolve_im2col

    def convolve_in_float32(features: Features, kernel: Kernel) -> Features:
        # bfloat16 is too imprecise for Winograd's transforms. XLA's convolution also upcasts it.
        output = algorithm(features.astype(jnp.float32), kernel.astype(jnp.float32), stride)
        return output.astype(features.dtype)

    if uses_winograd:
        return convolve_in_float32(features, kernel)
    # Without differentiation, the reference is faster than im2col and uses less memory.
    hybrid = jax.custom_jvp(lambda *operands: reference(*operands))
    hybrid.defjvp(partial(jax.jvp, convolve_in_float32))
    return hybrid(features, kernel)


def _convolve_winograd(features: Features, kernel: Kernel, stride: int) -> Features:
    return convolve_transformed(features, transform_kernel(kernel, stride), stride)


@partial(jax.jit, static_argnums=2)
def _convolve_im2col(features: Features, kernel: Kernel, stride: int) -> Features:
    columns = jnp.stack(extract_taps(features, 2, stride, len(kernel)), axis=3)
    patches = jnp.stack(extract_taps(columns, 1, stride, len(kernel)), axis=3)
    # With more than two axes, XLA would copy both operands of the kernel's gradient.
    rows = jax.lax.optimization_barrier(patches.reshape(-1, kernel[..., 0].size))
    output = jax.lax.optimization_barrier(rows @ kernel.reshape(-1, kernel.shape[3]))
    return output.reshape(*patches.shape[:3], kernel.shape[3])


@jax.jit
def _convolve_depthwise(features: Features, kernel: Kernel) -> Features:
    shifted = [pixel for row in extract_taps(features, 1, 1) for pixel in extract_taps(row, 2, 1)]
    taps = jnp.unstack(kernel.reshape(9, 1, 1, 1, -1))
    return reduce(jnp.add, map(jnp.multiply, shifted, taps))
