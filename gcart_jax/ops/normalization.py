"""Masked instance normalization of NCHW features. All devices use this implementation."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import PlanarFeatures, PlanarMask


def compute_moments(features: PlanarFeatures, mask: PlanarMask) -> Float32[Array, "batch _"]:
    """Return the channels' means over `mask`, followed by their mean squares."""
    means = [compute_masked_mean(features, mask), compute_masked_mean(features**2, mask)]
    return jnp.concatenate(means, axis=1)


def compute_masked_mean(features: PlanarFeatures, mask: PlanarMask) -> Float32[Array, "batch _"]:
    """Return the mean of each channel of each image over `mask`, or 0 if that is empty."""
    return (features * mask).sum((2, 3)) / jnp.maximum(mask.sum((2, 3)), 1)


@jax.checkpoint  # The backward pass then reads `features`, and no stored map of booleans.
def apply_affine_relu(
    features: Array, gain: Array, bias: Array, mask: PlanarMask
) -> PlanarFeatures:
    """Return `relu(features * gain + bias)` inside `mask`, and 0 outside."""
    return jax.nn.relu(features * gain + bias) * mask
