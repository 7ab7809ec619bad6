"""Resampling and filtering for an image pyramid. Nothing is padded, so most results are smaller.

On a CPU, each result is behind a fusion barrier, since XLA would recompute a plane for each of the
neighbors that read it.
"""

from functools import reduce
from itertools import product
from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.ops.channels import Plane, clip01, opponent_to_rgb, rgb_to_opponent
from gcart_jax.runtime.dispatch import apply_fusion_barrier, is_cpu_tuning_enabled
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

_NEIGHBOR_OFFSETS = [offset for offset in product(range(3), repeat=2) if offset != (1, 1)]
_INVALID_NEIGHBOR_OFFSET = 1e15  # In thresholds, so the weight is 0. Its square is finite.
_PAIR_SUM_MATRIX = np.eye(16, dtype=np.float32).repeat(2, axis=0)


class Level(NamedTuple):
    """One resolution of a pyramid."""

    planes: list[Plane]
    coverage: Plane
    """The valid fraction of each pixel."""


def crop_border(plane: Plane, margin: int) -> Plane:
    """Remove `margin` pixels from every side."""
    return plane[:, margin:-margin, margin:-margin] if margin else plane


def build_pyramid(channels: list[Plane], valid_mask: Plane, level_count: int) -> list[Level]:
    """Convert RGB `channels` to opponent planes, and average their valid pixels over 2x2 blocks.

    Args:
        channels: The RGB planes, whose height and width are multiples of 2 ** (level_count - 1).
        valid_mask: 1 for valid pixels and 0 for others.
        level_count: The number of levels, including the one at full resolution.

    Returns:
        The levels, from fine to coarse. A pixel whose coverage is 0 has the value 0.
    """
    sums = [apply_fusion_barrier(plane * valid_mask) for plane in rgb_to_opponent(channels)]
    counts = apply_fusion_barrier(valid_mask)
    levels = [Level(sums, counts)]
    for index in range(1, level_count):
        sums = list(map(_sum_2x2, sums))
        counts = _sum_2x2(counts)
        divisor = jnp.maximum(counts, 1)
        means = [apply_fusion_barrier(plane / divisor) for plane in sums]
        levels.append(Level(means, apply_fusion_barrier(counts / 4**index)))
    return levels


def convert_to_rgb(planes: list[Plane]) -> list[Plane]:
    """Convert opponent `planes` to RGB."""
    return list(map(apply_fusion_barrier, opponent_to_rgb(planes)))


def add_upsampled(plane: Plane, coarse: Plane, valid_mask: Plane, margin: int) -> Plane:
    """Mask `coarse`, upsample it 2x bilinearly, crop `margin` pixels, and add it to `plane`."""
    return apply_fusion_barrier(plane + _upsample(coarse * valid_mask, margin))


def upsample_normalized(planes: list[Plane], valid_mask: Plane, margin: int) -> list[Plane]:
    """Upsample 2x bilinearly from the pixels in `valid_mask` alone, and crop `margin` pixels."""
    total_weight = jnp.maximum(_upsample(valid_mask, 0), 1e-6)
    return [
        apply_fusion_barrier(crop_border(_upsample(plane * valid_mask, 0) / total_weight, margin))
        for plane in planes
    ]


def average_similar_neighbors(
    planes: list[Plane], coverage: Plane, thresholds: list[Array], is_binary: bool = False
) -> list[Plane]:
    """Average each pixel with its 8 neighbors, weighted by coverage · max(1 - (Δ / threshold)², 0).

    Args:
        planes: Luma alone, or luma and two chroma planes, which share one Euclidean distance Δ.
        coverage: The valid fraction of each pixel.
        thresholds: The thresholds of luma and of chroma.
        is_binary: Whether `coverage` is only 0 or 1, which needs fewer operations.

    Returns:
        The planes, without a 1-pixel border.
    """

    def shift(plane: Plane, dy: int, dx: int) -> Plane:
        return plane[:, dy : dy - 2 or None, dx : dx - 2 or None]

    thresholds = [thresholds[min(index, 1)] for index in range(len(planes))]
    scaled = [plane * (1 / threshold) for plane, threshold in zip(planes, thresholds, strict=True)]
    centers = [shift(plane, 1, 1) for plane in scaled]
    if is_binary:
        scaled = [plane + (1 - coverage) * _INVALID_NEIGHBOR_OFFSET for plane in scaled]
    weights: list[list[Plane]] = [[] for _ in planes]
    changes: list[list[Plane]] = [[] for _ in planes]
    for offset in _NEIGHBOR_OFFSETS:
        deltas = [
            shift(plane, *offset) - center for plane, center in zip(scaled, centers, strict=True)
        ]
        distances = [jnp.square(deltas[0])]
        if len(planes) > 1:
            distances += [jnp.square(deltas[1]) + jnp.square(deltas[2])] * 2
        for index, distance in enumerate(distances):
            weight = clip01(1 - distance)
            weight = weight if is_binary else weight * shift(coverage, *offset)
            weights[index].append(weight)
            changes[index].append(weight * deltas[index])
    # In this order, ONNX Runtime sums the changes first, and frees each delta once it is used.
    total_weights = [reduce(add, terms) + 1 for terms in weights]
    return [
        apply_fusion_barrier((center + reduce(add, terms) / total_weight) * threshold)
        for center, terms, total_weight, threshold in zip(
            centers, changes, total_weights, thresholds, strict=True
        )
    ]


def _sum_2x2(plane: Plane) -> Plane:
    def add_pairs(values: Plane, axis: int) -> Plane:
        even, odd = (jax.lax.slice_in_dim(values, start, None, 2, axis) for start in range(2))
        return even + odd

    rows = add_pairs(plane, axis=1)
    batch_size, height, width = rows.shape
    if is_cpu_tuning_enabled() or (height * width) % len(_PAIR_SUM_MATRIX) != 0:
        return apply_fusion_barrier(add_pairs(rows, axis=2))
    # ONNX Runtime copies a strided slice one element at a time.
    blocks = rows.reshape(-1, len(_PAIR_SUM_MATRIX))
    sums = jnp.matmul(blocks, _PAIR_SUM_MATRIX, precision=HIGHEST_PRECISION)
    return sums.reshape(batch_size, height, width // 2)


def _upsample(plane: Plane, margin: int) -> Plane:
    """Upsample 2x bilinearly between the outermost pixels' centers, and crop `margin` pixels."""
    plane = apply_fusion_barrier(plane)
    for axis in (2, 1):
        first = jax.lax.slice_in_dim(plane, 0, -1, axis=axis)
        second = jax.lax.slice_in_dim(plane, 1, None, axis=axis)
        step = 0.25 * (second - first)
        pairs = jnp.stack([first + step, second - step], axis + 1)
        shape = list(first.shape)
        shape[axis] *= 2
        plane = apply_fusion_barrier(apply_fusion_barrier(pairs).reshape(shape))
    return crop_border(plane, margin)
