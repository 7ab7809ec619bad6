"""Neighborhood operations on NCHW planes, for the no-reference losses.

On a CPU they have fusion barriers. Their reference implementations, which a GPU runs, have none.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import PlanarFeatures, PlanarMask
from gcart_jax.runtime.dispatch import apply_fusion_barrier

Scalar = Float32[Array, ""]
_Residuals = tuple[Array, Array, list[Array], list[Array]]
"""The padded guide and values, and each offset's weights and terms."""


_RADIUS = 2


# Half of a 5x5 window. The opposite offsets compare the same pairs of pixels.
_HALF_WINDOW = [(dy, dx) for dy in range(3) for dx in range(-2, 3)][3:]


@jax.custom_vjp
def sum_weighted_differences(guide: Array, values: Array, mask: PlanarMask) -> Scalar:
    """Sum the edge-weighted L1 differences of `values` between pixels within a 5x5 window.

    A pair of pixels (p, q) contributes exp(-|guide[p] - guide[q]|² / 2) |values[p] - values[q]|₁.

    Args:
        guide: Three planes whose differences set the weights.
        values: Three planes whose differences are summed.
        mask: Ones in a rectangle at the top left of each image, and zeros in its padding.

    Returns:
        The mean over each image's unmasked pairs, summed over the 24 offsets and over the batch.
    """
    return _compute_pair_terms(guide, values, mask)[0]


def _compute_pair_terms(guide: Array, values: Array, mask: PlanarMask) -> tuple[Scalar, _Residuals]:
    """Return the sum, and each offset's weights and terms with a margin of `_RADIUS`."""
    photo_height = mask[:, 0, :, 0].sum(1)
    photo_width = mask[:, 0, 0].sum(1)
    guide, values, mask = (
        apply_fusion_barrier(pad_planes(planes, 2 * _RADIUS)) for planes in (guide, values, mask)
    )
    weights: list[Array] = []
    terms: list[Array] = []
    for dy, dx in _HALF_WINDOW:
        pair_count = ((photo_height - dy) * (photo_width - abs(dx))).reshape(-1, 1, 1, 1)
        is_pair = get_window(mask, _RADIUS, 0, 0) * get_window(mask, _RADIUS, dy, dx)
        distance = sum_channels(jnp.square(_subtract_neighbor(guide, _RADIUS, dy, dx)))
        weights.append(
            apply_fusion_barrier(
                jnp.exp(-0.5 * distance) * is_pair * apply_fusion_barrier(2 / pair_count)
            )
        )
        differences = jnp.abs(_subtract_neighbor(values, _RADIUS, dy, dx))
        terms.append(weights[-1] * sum_channels(differences))
    return apply_fusion_barrier(sum(terms[1:], terms[0])).sum(), (guide, values, weights, terms)


def _gather_gradients(residuals: _Residuals, cotangent: Scalar) -> tuple[Array, Array, None]:
    """Sum over each pixel's 24 neighbors. Autodiff would scatter, which XLA does not vectorize."""
    guide, values, weights, terms = residuals
    guide_gradient = values_gradient = jnp.zeros_like(get_window(guide, 2 * _RADIUS, 0, 0))
    for (dy, dx), weight, term in zip(_HALF_WINDOW, weights, terms, strict=True):
        # A pair's weight is stored at its first pixel.
        for offset, origin in (((dy, dx), (0, 0)), ((-dy, -dx), (-dy, -dx))):
            sign = jnp.sign(_subtract_neighbor(values, 2 * _RADIUS, *offset))
            values_gradient += sign * get_window(weight, _RADIUS, *origin)
            difference = _subtract_neighbor(guide, 2 * _RADIUS, *offset)
            guide_gradient -= difference * get_window(apply_fusion_barrier(term), _RADIUS, *origin)
    return (
        apply_fusion_barrier(cotangent * guide_gradient),
        apply_fusion_barrier(cotangent * values_gradient),
        None,
    )


sum_weighted_differences.defvjp(_compute_pair_terms, _gather_gradients)


def _subtract_neighbor(padded: PlanarFeatures, margin: int, dy: int, dx: int) -> PlanarFeatures:
    return get_window(padded, margin, 0, 0) - get_window(padded, margin, dy, dx)


def sum_channels(planes: PlanarFeatures) -> PlanarMask:
    """Sum three channels. XLA fuses additions with their operands, but not a reduction."""
    first, second, third = jnp.split(planes, 3, axis=1)
    return first + second + third


def pad_planes(planes: PlanarFeatures, margin: int) -> PlanarFeatures:
    """Add `margin` zeros on each side."""
    return jnp.pad(planes, ((0, 0), (0, 0), (margin, margin), (margin, margin)))


def get_window(padded: PlanarFeatures, margin: int, dy: int, dx: int) -> PlanarFeatures:
    """Return each unpadded pixel's neighbor at (dy, dx)."""
    height, width = padded.shape[2:]
    return padded[..., margin + dy : height - margin + dy, margin + dx : width - margin + dx]
