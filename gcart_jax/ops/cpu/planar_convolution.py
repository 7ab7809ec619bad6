"""3x3 convolutions of NCHW features with few channels on a CPU, where rows fill the vector lanes.

Three channels are too few for a matrix product, so their sums are written out. For more, the input
is shifted horizontally before one product and the output vertically after it, so that no operand
holds nine copies of a map. Barriers keep XLA from fusing a padding or a reshape into a sum, which
it could not vectorize.
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array

from gcart_jax.arrays import Kernel, PlanarFeatures
from gcart_jax.ops.cpu.padding import shift_axis

_MAX_UNROLLED_CHANNELS = 3
_UNROLLED_ROWS = 8
_VERTICAL_AXIS = 2
_HORIZONTAL_AXIS = 3


@jax.custom_vjp
def convolve_planes(features: PlanarFeatures, kernel: Kernel, bias: Array) -> PlanarFeatures:
    """Convolve zero-padded `features` with an HWIO `kernel`, and add `bias`."""
    return _convolve(features, kernel, bias)


@jax.jit
def _convolve(features: PlanarFeatures, kernel: Kernel, bias: Array) -> PlanarFeatures:
    batch_size, input_count, height, width = features.shape
    output_count = kernel.shape[3]
    if input_count <= _MAX_UNROLLED_CHANNELS:
        padded = barrier(jnp.pad(features, ((0, 0), (0, 0), (1, 1), (1, 1))))
        terms = [
            padded[:, None, channel, y : y + height, x : x + width]
            * kernel[y, x, channel].reshape(1, -1, 1, 1)
            for y, x, channel in np.ndindex(kernel.shape[:3])
        ]
    else:
        matrix = kernel.transpose(0, 3, 1, 2).reshape(3 * output_count, -1)
        products = barrier(matrix @ _flatten_pixels(_stack_shifts(features, _HORIZONTAL_AXIS)))
        products = barrier(products.reshape(3, output_count, batch_size, height, width))
        terms = [shift_axis(products[y], _VERTICAL_AXIS, y - 1).swapaxes(0, 1) for y in range(3)]
    return barrier(reduce(jnp.add, terms) + bias.reshape(1, -1, 1, 1))


@jax.jit
def _compute_gradients(
    operands: tuple[PlanarFeatures, Kernel], gradient: PlanarFeatures
) -> tuple[PlanarFeatures, Kernel, Array]:
    (features, kernel), gradient = barrier((operands, gradient))
    _, _, input_count, output_count = kernel.shape
    if min(input_count, output_count) <= _MAX_UNROLLED_CHANNELS:
        products = _correlate_by_rows(features, gradient)
    else:
        left = _flatten_pixels(_stack_shifts(features, _VERTICAL_AXIS))
        products = left @ _flatten_pixels(_stack_shifts(gradient, _HORIZONTAL_AXIS)).T
    # Shifting the gradient to the left is shifting the features to the right.
    kernel_gradient = products.reshape(3, input_count, 3, output_count)[:, :, ::-1].swapaxes(1, 2)
    transposed = kernel[::-1, ::-1].swapaxes(2, 3)
    features_gradient = _convolve(gradient, transposed, jnp.zeros(input_count))
    return features_gradient, kernel_gradient, gradient.sum((0, 2, 3))


convolve_planes.defvjp(
    lambda features, kernel, bias: (_convolve(features, kernel, bias), (features, kernel)),
    _compute_gradients,
)


def _correlate_by_rows(features: PlanarFeatures, gradient: PlanarFeatures) -> Array:
    """Correlate each vertical shift of `features` with each horizontal shift of `gradient`."""

    def split_rows(planes: PlanarFeatures, axis: int) -> Array:
        stack = _stack_shifts(planes, axis, extra_rows=-planes.shape[2] % _UNROLLED_ROWS)
        return barrier(stack.reshape(3 * planes.shape[1], -1, _UNROLLED_ROWS, planes.shape[3]))

    # Blocks of rows are the outermost axis, so that both operands stay in the cache.
    left = split_rows(features, _VERTICAL_AXIS).swapaxes(0, 1)[:, :, None]
    right = split_rows(gradient, _HORIZONTAL_AXIS).swapaxes(0, 1)[:, None]
    terms = (left[..., row, :] * right[..., row, :] for row in range(_UNROLLED_ROWS))
    return barrier(reduce(jnp.add, terms)).sum(3).sum(0)


def _stack_shifts(features: PlanarFeatures, axis: int, extra_rows: int = 0) -> Array:
    """Return the three shifts along `axis`, as (shift, channel, image, row, column)."""
    planes = jnp.pad(features.swapaxes(0, 1), ((0, 0), (0, 0), (0, extra_rows), (0, 0)))
    return barrier(jnp.stack([shift_axis(planes, axis, offset) for offset in (-1, 0, 1)]))


def _flatten_pixels(stack: Array) -> Array:
    return barrier(stack.reshape(3 * stack.shape[1], -1))
