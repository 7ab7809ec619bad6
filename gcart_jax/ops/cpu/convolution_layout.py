"""The CPU layout for small feature maps, in which a 3x3 convolution is only matrix products.

Maps are (height, width, batch, channels). Each transform of Winograd's F(4x4, 3x3) (Lavin and Gray,
2016), including its padding and tiling, is then a constant matrix times the contiguous map.

XLA uses its matrix library, and bfloat16 instructions, only for a product that contracts the left
operand's last axis. It also cannot vectorize a loop into which it has fused a reshape. The barriers
prevent both slow cases, and `runtime/compilation.py` keeps XLA from removing them early.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier
from jax.typing import DTypeLike
from jaxtyping import Array

# The standard points, 0, ±1 and ±2, have a larger rounding error in bfloat16.
_POINTS = (0, 0.625, -0.625, 1.5, -1.5)
_MAX_2D_TRANSFORM_PIXELS = 64  # A larger map is transformed one axis at a time.
_MAX_BLOCK_DIAGONAL_PIXELS = 256  # Up to this size, a sparser matrix is faster than a transpose.
_MAX_SIDE = 64  # The transform matrices grow with the side length.


def _build_vandermonde(column_count: int) -> np.ndarray:
    """Return the Vandermonde matrix of `_POINTS` and the point at infinity."""
    powers = np.vander(_POINTS, column_count, increasing=True)
    return np.vstack([powers, np.eye(column_count)[-1:]])


_A_T = _build_vandermonde(4).T
_G = _build_vandermonde(3)
_B_T = np.linalg.inv(_build_vandermonde(6)).T


def supports_size(image_size: Sequence[int], pooling_count: int) -> bool:
    """Return whether `image_size` is small and divides into tiles after every pooling."""
    return all(side % (4 << pooling_count) == 0 and side <= _MAX_SIDE for side in image_size)


def convolve_patches(images: Array, kernel: Array) -> Array:
    """Convert NHWC images to maps by a 2x2 convolution that repeats the last row and column."""
    batch_size, height, width, _ = images.shape
    pixels = _transpose(images.reshape(batch_size, -1)).reshape(-1, 3, batch_size)
    planes = barrier(pixels.swapaxes(0, 1).ravel()).reshape(3, height, width, batch_size)
    padded = barrier(jnp.pad(planes, ((0, 0), (0, 1), (0, 1), (0, 0)), "edge"))
    shifted = [padded[:, y : y + height, x : x + width] for y, x in np.ndindex(2, 2)]
    patches = _transpose(jnp.concatenate(shifted).reshape(12, -1))
    return (patches @ kernel.reshape(12, -1)).reshape(height, width, batch_size, -1)


def convolve(maps: Array, kernel: Array, pool: bool, dtype: DTypeLike) -> Array:
    """Apply a zero-padded 3x3 convolution in `dtype`, then a 2x2 max-pool if `pool`."""
    height, width, batch_size, input_count = maps.shape
    tiles = _transform_input(maps, dtype).reshape(36, -1, input_count)
    kernel = _transform(np.kron(_G, _G), kernel.reshape(9, -1), dtype).reshape(36, input_count, -1)
    products = _matmul(tiles, kernel, dtype).reshape(36, -1)
    matrix = np.kron(_A_T, _A_T)
    if pool:  # Reorder the rows so that a window's four values lie along the first axis.
        matrix = matrix.reshape(2, 2, 2, 2, 36).transpose(1, 3, 0, 2, 4).reshape(16, 36)
        output = _reduce_max(_transform(matrix, products, dtype).reshape(4, -1), dtype)
    else:
        output = _transform(matrix, products, dtype)
    side = 2 if pool else 4
    output = barrier(output.reshape(side, side, height // 4, width // 4, -1))
    output = barrier(output.transpose(2, 0, 3, 1, 4))
    return output.reshape(side * height // 4, side * width // 4, batch_size, -1)


def map_pixels(function: Callable[[Array], Array], maps: Array) -> Array:
    """Apply `function` to `maps` flattened to (pixels, channels)."""
    return barrier(function(barrier(maps.reshape(-1, maps.shape[-1])))).reshape(maps.shape)


def global_max_pool(maps: Array) -> Array:
    """Return the maximum over the pixels, as (batch, channels)."""
    return _reduce_max(maps.reshape(-1, *maps.shape[2:]), jnp.float32)


def _transpose(array: Array) -> Array:
    """Copy `array.mT` to memory. XLA would otherwise fold the transpose into a slow product."""
    return barrier(barrier(array).mT.ravel()).reshape(array.mT.shape)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _reduce_max(values: Array, dtype: DTypeLike) -> Array:
    """Return the maximum along axis 0. Each tied value gets the full gradient, in `dtype`."""
    return barrier(reduce(jnp.maximum, values))


def _reduce_max_forward(values: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    maximum = _reduce_max(values, dtype)
    return maximum, (values, maximum)


def _reduce_max_backward(
    dtype: DTypeLike, residuals: tuple[Array, Array], gradient: Array
) -> tuple[Array]:
    values, maximum = residuals
    return (_round_to_dtype(jnp.where(values == maximum[None], barrier(gradient)[None], 0), dtype),)


_reduce_max.defvjp(_reduce_max_forward, _reduce_max_backward)


def _transform_input(maps: Array, dtype: DTypeLike) -> Array:
    """Compute Bᵀ x B for every tile x, in the order (point, tile, batch, channel)."""
    height, width = maps.shape[:2]
    vertical, horizontal = _build_input_matrix(height), _build_input_matrix(width)
    if height * width <= _MAX_2D_TRANSFORM_PIXELS:
        matrix = np.einsum("ash,btw->absthw", vertical, horizontal).reshape(-1, height * width)
        return _transform(matrix, maps.reshape(height * width, -1), dtype)
    rows = _transform(vertical.reshape(-1, height), maps.reshape(height, -1), dtype)
    if height * width <= _MAX_BLOCK_DIAGONAL_PIXELS:
        matrix = np.einsum("sr,btw->bstrw", np.eye(height // 4), horizontal)
        matrix = np.tile(matrix.reshape(-1, height // 4 * width), (6, 1, 1))
        return _transform(matrix, rows.reshape(6, matrix.shape[-1], -1), dtype)
    matrix = np.tile(horizontal.reshape(-1, width), (len(rows), 1, 1))
    tiles = _transform(matrix, rows.reshape(len(rows), width, -1), dtype)
    return _round_to_dtype(barrier(tiles.reshape(6, height // 4, 6, -1)).swapaxes(1, 2), dtype)


def _build_input_matrix(size: int) -> np.ndarray:
    """Return Bᵀ for every tile along an axis of `size` pixels, as (point, tile, pixel)."""
    tiles = [np.pad(_B_T, ((0, 0), (start, size - 4 - start))) for start in range(0, size, 4)]
    return np.stack(tiles, axis=1)[..., 1:-1]


def _transform(matrix: np.ndarray, rows: Array, dtype: DTypeLike) -> Array:
    """Multiply `rows` by a constant `matrix`, whose transpose the gradient precomputes."""
    matrix = matrix.astype(np.float32)
    multiply = jax.custom_vjp(lambda rows: _dot(matrix, rows, dtype))
    multiply.defvjp(
        lambda rows: (multiply(rows), None), lambda _, gradient: (_dot(matrix.mT, gradient, dtype),)
    )
    return multiply(rows)


def _dot(
    left: Array | np.ndarray, right: Array, dtype: DTypeLike, axes: str = "...mk,...kn->...mn"
) -> Array:
    """Multiply operands that are rounded to `dtype`, and accumulate in float32."""
    return jnp.einsum(
        axes, left.astype(dtype), right.astype(dtype), preferred_element_type=jnp.float32
    )


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(left: Array, right: Array, dtype: DTypeLike) -> Array:
    return _dot(left, right, dtype)


def _matmul_backward(
    dtype: DTypeLike, operands: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    left, right = operands
    transposed = left.mT
    # A physical transpose is faster only in bfloat16, which XLA would upcast without the bitcast.
    if dtype == jnp.bfloat16:
        bits = left.astype(dtype).view(jnp.uint16).mT
        transposed = barrier(bits.ravel()).view(dtype).reshape(bits.shape)
    return _dot(gradient, right, dtype, "...mn,...kn->...mk"), _dot(transposed, gradient, dtype)


_matmul.defvjp(
    lambda left, right, dtype: (_dot(left, right, dtype), (left, right)), _matmul_backward
)


def _round_to_dtype(array: Array, dtype: DTypeLike) -> Array:
    return barrier(array.astype(dtype)).astype(jnp.float32)
