"""The coarse-to-fine denoiser of gcart_photo. It has no learned parameters.

Each level adds the changes made at the next coarser level, and then averages each pixel with those
of its eight neighbors that differ by no more than the noise. Coarse levels remove chroma blotches
and JPEG block edges. Nothing is padded, so every step returns a smaller plane.
"""

import jax.numpy as jnp
from jaxtyping import Array

from gcart_jax.arrays import ValidMask
from gcart_jax.frontends.noise_estimation import NoiseEstimate
from gcart_jax.ops.channels import Plane, clip01
from gcart_jax.ops.pyramid import (
    Level,
    add_upsampled,
    average_similar_neighbors,
    build_pyramid,
    convert_to_rgb,
    crop_border,
    upsample_normalized,
)

# For each level, the largest luma and chroma differences that are noise, in standard deviations.
_THRESHOLDS = ((6.0, 6.0), (1.8, 6.0), (0.8, 4.5), (0.6, 4.0))
_MARGINS = (0, 1, 2, 2)  # The border that each level's result keeps, in that level's pixels.
HALO = (_MARGINS[-1] + 1) * 2 ** (len(_MARGINS) - 1)
OPERATIONS_PER_PIXEL = 85


def denoise_channels(
    channels: list[Plane], valid_mask: ValidMask, noise: NoiseEstimate, amount: Plane
) -> list[Plane]:
    """Denoise RGB planes.

    Args:
        channels: The planes, with `HALO` extra pixels on every side.
        valid_mask: 1 for valid pixels and 0 for others, with the halo.
        noise: The result of `estimate_noise`.
        amount: Each pixel's weight in [0, 1] of the denoised image, without the halo.

    Returns:
        The RGB planes without the halo.
    """
    levels = build_pyramid(channels, valid_mask, len(_MARGINS))
    noise = noise[..., None, None]
    coarse = _denoise_level(levels, noise, 1)
    luma, *chroma = (crop_border(plane, HALO) for plane in levels[0].planes)
    (denoised_luma,) = _filter_level(levels, noise, 0, coarse[:1])

    # At full resolution, chroma detail is thresholded instead of filtered, which is much cheaper.
    bases = upsample_normalized(coarse[1:], _get_result_mask(levels, 1), 2 * _MARGINS[1] - 1)
    details = [plane - base for plane, base in zip(chroma, bases, strict=True)]
    energy = jnp.square(details[0]) + jnp.square(details[1])
    _, chroma_threshold = _compute_thresholds(noise, 0)
    noise_weight = amount * clip01(1.5 - energy * (1 / jnp.square(chroma_threshold)))
    chroma = [plane - noise_weight * detail for plane, detail in zip(chroma, details, strict=True)]
    return convert_to_rgb([luma + amount * (denoised_luma - luma), *chroma])


def _denoise_level(levels: list[Level], noise: Array, index: int) -> list[Plane]:
    """Denoise the planes of level `index`, after those of all coarser levels."""
    if index + 1 < len(levels):
        return _filter_level(levels, noise, index, _denoise_level(levels, noise, index + 1))
    planes, coverage = levels[index]
    return average_similar_neighbors(planes, coverage, _compute_thresholds(noise, index))


def _filter_level(
    levels: list[Level], noise: Array, index: int, denoised_coarse: list[Plane]
) -> list[Plane]:
    """Add the next level's changes to as many planes as `denoised_coarse` has, and filter them."""
    border = _get_result_border(index) - 1
    coarse_mask = _get_result_mask(levels, index + 1)
    upsampled_border = 2 * _MARGINS[index + 1] - _MARGINS[index] - 2
    corrected = []
    for fine, coarse, denoised in zip(
        levels[index].planes, levels[index + 1].planes, denoised_coarse, strict=False
    ):
        change = denoised - crop_border(coarse, _get_result_border(index + 1))
        fine = crop_border(fine, border)
        corrected.append(add_upsampled(fine, change, coarse_mask, upsampled_border))
    coverage = crop_border(levels[index].coverage, border)
    thresholds = _compute_thresholds(noise, index)
    return average_similar_neighbors(corrected, coverage, thresholds, is_binary=index == 0)


def _compute_thresholds(noise: Array, index: int) -> list[Array]:
    """Return the largest luma and chroma differences that are noise at level `index`."""
    luma_factor, chroma_factor = _THRESHOLDS[index]
    edge_step = noise[:, 2]
    return [noise[:, 0] * luma_factor + edge_step, noise[:, 1] * chroma_factor + edge_step]


def _get_result_border(index: int) -> int:
    """Return the pixels on each side of level `index` that its result omits."""
    return (HALO >> index) - _MARGINS[index]


def _get_result_mask(levels: list[Level], index: int) -> Plane:
    """Return 1 for the pixels of the result of level `index` that have any coverage."""
    return jnp.sign(crop_border(levels[index].coverage, _get_result_border(index)))
