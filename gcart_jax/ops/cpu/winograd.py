"""Padded 3x3 convolutions of NHWC features on a CPU, by Winograd's method (Lavin and Gray, 2016).

The outputs of a 4x4 input tile are Aᵀ [(G k Gᵀ) ⊙ (Bᵀ x B)] A, where x is the window around it.
That takes 36 multiplications instead of 144 at stride 1, and 25 instead of 36 at stride 2. Summed
over channels, they are one matrix product for each point of the window.

The transforms are sparse, so they are written as sums. A barrier follows each, because XLA would
otherwise recompute it for each consumer, or fuse it with a reshape that it cannot vectorize.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features, Kernel
from gcart_jax.ops.cpu.padding import pad_axis

TransformedKernel = Float32[Array, "points inputs outputs"]

_TILE_SIZE = 4
_CHUNK_VALUES = 512 * 64  # Tiles x channels. A chunk of this size stays in the cache.
_MIN_CHUNK_TILES = 256  # Smaller matrix products do not benefit from a second thread.


class _Algorithm(NamedTuple):
    """The one-dimensional transforms Bᵀ, G and Aᵀ."""

    input_matrix: np.ndarray
    kernel_matrix: np.ndarray
    output_matrix: np.ndarray


_ALGORITHMS = {
    1: _Algorithm(
        np.array(
            [
                [4, 0, -5, 0, 1, 0],
                [0, -4, -4, 1, 1, 0],
                [0, 4, -4, -1, 1, 0],
                [0, -2, -1, 2, 1, 0],
                [0, 2, -1, -2, 1, 0],
                [0, 4, 0, -5, 0, 1],
            ]
        ),
        np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
        np.array(
            [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
        ),
    ),
    # Taps 0 and 2 read the even inputs, which is F(2, 2). Tap 1 scales the odd inputs.
    2: _Algorithm(
        np.array(
            [[1, 0, -1, 0, 0], [0, 0, 1, 0, 0], [0, 0, -1, 0, 1], [0, 1, 0, 0, 0], [0, 0, 0, 1, 0]]
        ),
        np.array([[1, 0, 0], [1, 0, 1], [0, 0, 1], [0, 1, 0], [0, 1, 0]]),
        np.array([[1, 1, 0, 1, 0], [0, 1, 1, 0, 1]]),
    ),
}
"""The algorithm for each stride."""


@partial(jax.jit, static_argnums=1)
def transform_kernel(kernel: Kernel, stride: int) -> TransformedKernel:
    """Compute (G k Gᵀ)ᵀ. It depends only on the weights, so inference can compute it once."""
    matrix = _ALGORITHMS[stride].kernel_matrix
    transform = jax.custom_vjp(partial(_combine_both_axes, matrix))
    transform.defvjp(
        lambda kernel: (_combine_both_axes(matrix, kernel), None),
        lambda _, gradient: (_combine_both_axes(matrix.T, gradient),),
    )
    return transform(kernel).reshape(-1, *kernel.shape[2:])


@partial(jax.jit, static_argnums=2)
def convolve_transformed(features: Features, kernel: TransformedKernel, stride: int) -> Features:
    """Convolve float32 `features`, padded by one pixel, with the result of `transform_kernel`."""
    batch_size, height, width, _ = features.shape
    output = _convolve_chunks(split_into_chunks(features, features.shape[1:]), kernel, stride)
    chunk_count, chunk_size, tile_rows, side, tile_columns, _, output_count = output.shape
    output = output.reshape(
        chunk_count * chunk_size, tile_rows * side, tile_columns * side, output_count
    )
    return output[:batch_size, : math.ceil(height / stride), : math.ceil(width / stride)]


def split_into_chunks(batch: Array, map_shape: Sequence[int]) -> Array:
    """Split the leading axis into equal, zero-padded chunks, sized for the HWC `map_shape`."""
    height, width, channel_count = map_shape
    tile_count = len(batch) * math.ceil(height / _TILE_SIZE) * math.ceil(width / _TILE_SIZE)
    max_tiles = max(_CHUNK_VALUES // channel_count, _MIN_CHUNK_TILES)
    # A loop over a sharded batch would gather it onto every device.
    chunk_count = math.ceil(tile_count / max_tiles) if jax.device_count() == 1 else 1
    chunk_size = max(1, math.ceil(len(batch) / max(chunk_count, 1)))
    padded = pad_axis(batch, 0, 0, -len(batch) % chunk_size)
    return padded.reshape(len(padded) // chunk_size, chunk_size, *batch.shape[1:])


def _map_chunks(chunks: Array, kernel: TransformedKernel, stride: int) -> Array:
    """Return the output as (chunk, image, tile row, row, tile column, column, channel)."""
    algorithm = _ALGORITHMS[stride]

    def convolve_chunk(chunk: Features) -> Array:
        tiles = _transform_input(chunk, stride)
        products = barrier(_flatten_tiles(tiles) @ kernel)
        products = barrier(products.reshape(*tiles.shape[:-1], -1))
        output = _combine_both_axes(algorithm.output_matrix, products)
        return barrier(output.transpose(2, 3, 0, 4, 1, 5))

    return barrier(jax.lax.map(convolve_chunk, chunks))


def _compute_gradients(
    stride: int, operands: tuple[Array, TransformedKernel], gradient: Array
) -> tuple[Array, TransformedKernel]:
    """Transpose each operation. Recomputing the input tiles is faster than storing them."""
    chunks, kernel = operands
    algorithm = _ALGORITHMS[stride]

    def add_chunk(total: Array, pair: tuple[Features, Array]) -> tuple[Array, Features]:
        chunk, output = pair
        output = barrier(output.transpose(2, 4, 0, 1, 3, 5))
        products = _flatten_tiles(_combine_both_axes(algorithm.output_matrix.T, output))
        tiles = _transform_input(chunk, stride)
        total += jnp.einsum("pti,pto->pio", _flatten_tiles(tiles), products)
        tile_gradients = barrier(jnp.einsum("pto,pio->pti", products, kernel))
        windows = _transpose_input_transform(barrier(tile_gradients.reshape(tiles.shape)), stride)
        return total, barrier(windows[:, 1 : 1 + chunk.shape[1], 1 : 1 + chunk.shape[2]])

    kernel_gradient, chunk_gradients = jax.lax.scan(
        add_chunk, jnp.zeros_like(kernel), (chunks, barrier(gradient))
    )
    return barrier(chunk_gradients), kernel_gradient


_convolve_chunks = jax.custom_vjp(_map_chunks, nondiff_argnums=(2,))
_convolve_chunks.defvjp(
    lambda chunks, kernel, stride: (_map_chunks(chunks, kernel, stride), (chunks, kernel)),
    _compute_gradients,
)


def _transform_input(features: Features, stride: int) -> Array:
    """Compute (Bᵀ x B)ᵀ, as (point column, point row, image, tile row, tile column, channel)."""
    matrix = _ALGORITHMS[stride].input_matrix
    image_count, height, width, channel_count = features.shape
    rows, columns = math.ceil(height / _TILE_SIZE), math.ceil(width / _TILE_SIZE)
    # Windows overlap the next tile, so the padding completes one more tile on each axis.
    padding = (
        (0, 0),
        (1, (rows + 1) * _TILE_SIZE - height - 1),
        (1, (columns + 1) * _TILE_SIZE - width - 1),
    )
    padded = barrier(jnp.pad(features, (*padding, (0, 0))))
    padded = barrier(
        padded.reshape(image_count, rows + 1, _TILE_SIZE, columns + 1, _TILE_SIZE, channel_count)
    )
    offsets = [divmod(offset, _TILE_SIZE) for offset in range(matrix.shape[1])]
    vertical = _combine(
        matrix, [padded[:, shift : shift + rows, phase] for shift, phase in offsets]
    )
    shifted = [vertical[:, :, :, shift : shift + columns, phase] for shift, phase in offsets]
    return _combine(matrix, shifted)


def _transpose_input_transform(tiles: Array, stride: int) -> Features:
    """Map gradients of the tiles to those of the padded input, adding where windows overlap."""
    matrix = _ALGORITHMS[stride].input_matrix.T

    def overlap_add(points: Sequence[Array], tile_axis: int) -> Array:
        window = [_sum_weighted(weights, points) for weights in matrix]
        phases = [pad_axis(value, tile_axis, 0, 1) for value in window[:_TILE_SIZE]]
        for phase, value in enumerate(window[_TILE_SIZE:]):
            phases[phase] += pad_axis(value, tile_axis, 1, 0)
        return barrier(jnp.stack(phases, tile_axis + 1))

    padded = overlap_add(jnp.unstack(overlap_add(jnp.unstack(tiles), 3)), 1)
    return barrier(padded.reshape(len(padded), padded.shape[1] * _TILE_SIZE, -1, padded.shape[-1]))


def _flatten_tiles(tiles: Array) -> Array:
    """Reshape to (point, tile, channel)."""
    return barrier(tiles.reshape(tiles.shape[0] * tiles.shape[1], -1, tiles.shape[-1]))


def _combine_both_axes(matrix: np.ndarray, squares: Array) -> Array:
    """Compute (M x Mᵀ)ᵀ for squares x along the two leading axes, which keeps writes contiguous."""
    return _combine(matrix, jnp.unstack(_combine(matrix, jnp.unstack(squares)), axis=1))


def _combine(matrix: np.ndarray, arrays: Sequence[Array]) -> Array:
    """Stack one linear combination of `arrays` for each row of `matrix`."""
    return barrier(jnp.stack([_sum_weighted(weights, arrays) for weights in matrix]))


def _sum_weighted(weights: np.ndarray, arrays: Sequence[Array]) -> Array:
    pairs = zip(weights.tolist(), arrays, strict=True)
    terms = [array if weight == 1 else weight * array for weight, array in pairs if weight]
    return reduce(jnp.add, terms)
