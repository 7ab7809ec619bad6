"""Estimation of a photo's noise and JPEG blocking, from small squares of sampled pixels."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images, ValidMask
from gcart_jax.ops.channels import Plane, rgb_to_opponent

NoiseEstimate = Float32[Array, "batch 3"]
"""The standard deviations of luma and of chroma noise, and the step at JPEG block edges."""

# Luma and chroma noise from quantization alone. Compression adds more.
_MIN_NOISE = np.array([[0.45, 0.9]], np.float32) / 255
_MAX_NOISE = 4 / 255  # A higher estimate usually comes from a photo that is all texture.
_MAX_BLOCK_EDGE_STEP = 3 / 255  # That of a heavily compressed JPEG.
_JPEG_BLOCK_SIZE = 8
_SQUARES_PER_AXIS = 64
_REGIONS_PER_AXIS = 4


def get_noise_sample_indices(length: int | Array) -> Array | np.ndarray:
    """Return pairs of indices on an axis, alternately within a JPEG block and across its edge.

    A pair is two pixels apart, since demosaicing correlates the noise of adjacent pixels.
    """
    squares = np.arange(_SQUARES_PER_AXIS).repeat(2)
    blocks = squares * length // (_SQUARES_PER_AXIS * _JPEG_BLOCK_SIZE)
    return (_JPEG_BLOCK_SIZE * blocks + np.tile([3, 5, 7, 9], _SQUARES_PER_AXIS // 2)) % length


def estimate_noise(pixels: Images, valid_mask: ValidMask) -> NoiseEstimate:
    """Estimate the noise from the pixels at `get_noise_sample_indices`.

    The estimate is iteratively reweighted, which treats edges and texture as outliers.
    """
    luma, red_blue, _ = rgb_to_opponent(list(jnp.unstack(pixels, axis=-1)))
    # A square that is clipped to black has no noise, so it is excluded. Bright squares are excluded
    # too, since texture grows faster with brightness than noise does.
    level = jnp.stack(_split_corners(luma * valid_mask)).mean(0)
    mean = level.sum((1, 2), keepdims=True) / (jnp.sign(level).sum((1, 2), keepdims=True) + 1e-6)
    square_weights = (
        (sum(_split_corners(valid_mask)) == 4)
        * (level > 0.5 / 255)
        * (2 - level / (mean + 1e-6)).clip(0, 1)
    )
    differences = [a - b - c + d for a, b, c, d in map(_split_corners, (luma, red_blue))]
    energy = jnp.square(jnp.stack(differences, axis=1)) / 4
    edge_step = _MAX_BLOCK_EDGE_STEP * _estimate_blockiness(_split_corners(luma), square_weights)

    region_shape = (_REGIONS_PER_AXIS, _SQUARES_PER_AXIS // _REGIONS_PER_AXIS) * 2
    energy = energy.reshape(-1, 2, *region_shape)
    square_weights = square_weights.reshape(-1, 1, *region_shape)
    variance: Array | float = (3 / 255) ** 2
    for _ in range(3):
        weights = square_weights / jnp.square(1 + energy / (6 * variance + 1e-7))
        total_weight = weights.sum((3, 5), keepdims=True) + 1e-6
        variance = 1.4 * (weights * energy).sum((3, 5), keepdims=True) / total_weight
    # The regions with the lowest variance get the highest weight.
    region_weights = total_weight / jnp.square(1 + variance * 255**2)
    variance = (region_weights * variance).sum((2, 3, 4, 5)) / region_weights.sum((2, 3, 4, 5))

    luma_std, chroma_std = jnp.split(jnp.sqrt(variance + 1e-10), 2, axis=1)
    # Sensor noise has chroma, so luma variation far above chroma variation is mostly texture.
    stds = jnp.concatenate([jnp.minimum(luma_std, 2 * chroma_std + 0.6 / 255), chroma_std], axis=1)
    stds = jnp.minimum(jnp.sqrt(jnp.square(stds) + _MIN_NOISE**2), _MAX_NOISE)
    return jnp.concatenate([stds, edge_step[:, None]], axis=1)


def _split_corners(plane: Plane) -> list[Plane]:
    """Return the top left, top right, bottom left and bottom right pixels of each 2x2 square."""
    starts = product([0], range(2), range(2))
    return [jax.lax.slice(plane, start, plane.shape, (1, 2, 2)) for start in starts]


def _estimate_blockiness(corners: list[Plane], weights: Plane) -> Float32[Array, " batch"]:
    """Score in [0, 1] how much more luma changes across JPEG block edges than within blocks."""
    top_left, top_right, bottom_left, _ = corners
    dx = weights * (255 * jnp.abs(top_left - top_right)).clip(0, 2)
    dy = weights * (255 * jnp.abs(top_left - bottom_left)).clip(0, 2)
    within_blocks, across_edges = (
        (dx[:, :, parity::2].sum((1, 2)) + dy[:, parity::2].sum((1, 2)))
        / (weights[:, :, parity::2].sum((1, 2)) + weights[:, parity::2].sum((1, 2)) + 1)
        for parity in range(2)
    )
    return (4 * (across_edges - within_blocks) / (across_edges + 0.05) - 0.3).clip(0, 1)
