"""Weights in [0, 1] that are 0 for an image whose exposure cannot be estimated."""

import jax.numpy as jnp
from jaxtyping import Array

from gcart_jax.arrays import Features, Images, ValidMask
from gcart_jax.frontends.photo_levels import PerPhoto, compute_ramp

_BLANK_CONTRAST = 0.02  # The mean absolute deviation below which a photo is blank.
_DOCUMENT_PAPER_FRACTION = 0.75  # A photo with this fraction at one bright level is a document.
_FLAT_STEP = 0.5 / 255
_RINGING_STEP = 4 / 255  # Smaller steps may come from compression, so they are not counted.
_EDGE_STEP = 32 / 255
_REPEAT_RADIUS = 4  # Enough for an image that is 32 pixels wide.
_GRAPHIC_FLAT_FRACTION_RANGE = 0.45, 0.52
_GRAPHIC_EDGE_FRACTION_RANGE = 0.28, 0.35
_GRAPHIC_PEAK_RANGE = 0.35, 0.45  # Even a dark theme has text above this gray level.


def compute_exposure_evidence(
    thumbnail: Features, pixels: Images, valid_mask: ValidMask
) -> PerPhoto:
    """Return 0 for a document, or for a blank image that is not dark."""
    gray = thumbnail.mean(-1)
    mean_level = gray.mean((1, 2), keepdims=True)
    # A blank photo, such as fog or a gray card, is evidence only if it is dark.
    contrast = jnp.abs(gray - mean_level).mean((1, 2), keepdims=True)
    evidence = jnp.maximum(contrast / _BLANK_CONTRAST - 1, (0.3 - mean_level) / 0.1)
    evidence = evidence.clip(0, 1)[:, 0]
    # A document, which is mostly one bright level, is no evidence.
    paper_level = gray.max((1, 2), keepdims=True)
    is_paper = valid_mask * (jnp.abs(pixels.mean(-1) - paper_level) < 2 * _BLANK_CONTRAST)
    is_paper *= paper_level > 0.7
    paper_fraction = is_paper.sum((1, 2)) / (valid_mask.sum((1, 2)) + 1e-6)
    return evidence * ((_DOCUMENT_PAPER_FRACTION - paper_fraction[:, None]) / 0.05).clip(0, 1)


def compute_non_graphic_weight(pixels: Images, valid_mask: ValidMask) -> PerPhoto:
    """Return 0 for a screenshot or a test pattern: flat areas that meet at sharp edges.

    A compressed night photo has flat areas too, but nearly all of its other steps are small.
    """
    gray = pixels[:, ::4].mean(-1)
    mask = valid_mask[:, ::4]
    steps = jnp.abs(gray[:, :, 1:] - gray[:, :, :-1])
    pair_mask = mask[:, :, 1:] * mask[:, :, :-1] * (1 - _find_repeated_columns(steps))

    def count_pairs(condition: Array) -> PerPhoto:
        return (pair_mask * condition).sum((1, 2))[:, None]

    flat_count = count_pairs(steps < _FLAT_STEP)
    flat_fraction = flat_count / (pair_mask.sum((1, 2))[:, None] + 1)
    edge_fraction = count_pairs(steps > _EDGE_STEP) / (count_pairs(steps > _RINGING_STEP) + 1)
    flat_weight = compute_ramp(flat_fraction, *_GRAPHIC_FLAT_FRACTION_RANGE)
    edge_weight = compute_ramp(edge_fraction, *_GRAPHIC_EDGE_FRACTION_RANGE)
    legible_weight = compute_ramp((gray * mask).max((1, 2))[:, None], *_GRAPHIC_PEAK_RANGE)
    return 1 - flat_weight * edge_weight * legible_weight


def _find_repeated_columns(steps: Array) -> Array:
    """Return 1 for short runs of equal columns, which come from sampling a small image."""
    differs = jnp.sign(steps.max(1, keepdims=True))
    padded = jnp.pad(differs, [(0, 0), (0, 0), (_REPEAT_RADIUS, _REPEAT_RADIUS)])
    width = differs.shape[2]
    neighbors = sum(padded[:, :, start : start + width] for start in range(2 * _REPEAT_RADIUS + 1))
    return (1 - differs) * jnp.minimum(neighbors, 1)
