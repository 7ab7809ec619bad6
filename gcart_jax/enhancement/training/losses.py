"""The no-reference losses of Zero-DCE (Guo et al., 2020) and SCI (Ma et al., 2022).

Each takes NCHW planes and a mask, which is a rectangle in the top left corner. It returns the mean
over the batch of the loss that each photo has without its padding.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features, PlanarFeatures, PlanarMask
from gcart_jax.ops.loss_filters import (
    get_window,
    pad_planes,
    sum_channels,
    sum_weighted_differences,
)
from gcart_jax.ops.normalization import compute_masked_mean

Loss = Float32[Array, ""]

_RGB_TO_YCBCR = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]])


def compute_exposure_loss(enhanced: PlanarFeatures, mask: PlanarMask, level: float) -> Loss:
    """Return the mean squared distance from `level` of the gray image, pooled 16x16."""
    gray, cell_mask = _pool_gray(enhanced, mask, 16)
    return compute_masked_mean(jnp.square(gray - level), cell_mask).mean()


def compute_spatial_loss(
    images: PlanarFeatures, enhanced: PlanarFeatures, mask: PlanarMask
) -> Loss:
    """Return the squared change in each 4x4 cell's differences from its four neighbors, summed."""
    change, cell_mask = _pool_gray(enhanced - images, mask, 4)
    padded = pad_planes(change * cell_mask, 1)  # Zero-DCE counts black beyond the border.
    neighbors = [get_window(padded, 1, *offset) for offset in ((-1, 0), (1, 0), (0, -1), (0, 1))]
    errors = jnp.square(jnp.concatenate(neighbors, axis=1) - change)
    return compute_masked_mean(errors, cell_mask).sum(1).mean()


def compute_color_loss(enhanced: PlanarFeatures, mask: PlanarMask) -> Loss:
    """Return the sum of squared differences between the three pairs of channel means."""
    means = compute_masked_mean(enhanced, mask)
    return jnp.square(means - jnp.roll(means, 1, axis=1)).sum(1).mean()


def compute_total_variation(maps: Features) -> Loss:
    """Return twice the mean squared vertical and horizontal differences, summed over NHWC maps."""
    vertical, horizontal = (jnp.square(jnp.diff(maps, axis=axis)).sum(-1).mean() for axis in (1, 2))
    return 2 * (vertical + horizontal)


def compute_fidelity_loss(
    images: PlanarFeatures, illumination: PlanarFeatures, mask: PlanarMask
) -> Loss:
    """Return the mean squared difference between the illumination and the input."""
    return compute_masked_mean(jnp.square(illumination - images), mask).mean()


def compute_smoothness_loss(
    images: PlanarFeatures, illumination: PlanarFeatures, mask: PlanarMask, width: float
) -> Loss:
    """Return the 5x5 L1 differences of `illumination`, weighted by exp(-|ΔYCbCr|² / 2 width²)."""
    red, green, blue = jnp.split(images, 3, axis=1)
    columns = _RGB_TO_YCBCR.T.astype(np.float32).reshape(3, 1, 3, 1, 1)
    ycbcr = red * columns[0] + green * columns[1] + blue * columns[2]
    return sum_weighted_differences(ycbcr / width, illumination, mask) / len(images)


def _pool_gray(planes: PlanarFeatures, mask: PlanarMask, side: int) -> tuple[Array, Array]:
    """Return cell means and the mask of complete cells. PyTorch's pooling drops the others too."""
    rows, columns = (length // side for length in planes.shape[2:])
    gray = sum_channels(planes)[..., : rows * side, : columns * side] / 3
    gray = gray.reshape(-1, 1, rows, side, columns * side).mean(3)
    cell_mask = mask[..., side - 1 :: side, side - 1 :: side]
    return gray.reshape(-1, 1, rows, columns, side).mean(4), cell_mask
