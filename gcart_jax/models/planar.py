"""Layers for networks of few channels, on NCHW features. Their parameters have Flax's layout."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import Kernel, PlanarFeatures, PlanarMask
from gcart_jax.models.layers import small_normal_init
from gcart_jax.ops.normalization import apply_affine_relu
from gcart_jax.ops.planar_convolution import convolve_planes


class PlanarConv(nn.Module):
    """A zero-padded 3x3 convolution initialized to `initial_gain` x the identity, plus noise."""

    width: int
    initial_bias: float = 0.0
    initial_gain: float = 0.0

    @nn.compact
    def __call__(self, features: PlanarFeatures) -> PlanarFeatures:
        def initialize_kernel(key: Array, shape: tuple[int, ...]) -> Kernel:
            return (
                small_normal_init(key, shape)
                .at[1, 1]
                .add(self.initial_gain * jnp.eye(shape[2], shape[3]))
            )

        kernel = self.param("kernel", initialize_kernel, (3, 3, features.shape[1], self.width))
        bias = self.param("bias", nn.initializers.constant(self.initial_bias), (self.width,))
        return convolve_planes(features, kernel, bias)


class NormalizedReLU(nn.Module):
    """Instance normalization, which is BatchNorm at batch size 1, followed by a masked ReLU."""

    @nn.compact
    def __call__(
        self, features: PlanarFeatures, moments: Float32[Array, "batch _"], mask: PlanarMask
    ) -> PlanarFeatures:
        """Normalize `features` by `moments`, the result of `compute_moments` on the whole image."""
        mean, mean_square = jnp.split(moments[..., None, None], 2, axis=1)
        scale = self.param("scale", nn.initializers.ones, features.shape[1:2]).reshape(1, -1, 1, 1)
        bias = self.param("bias", nn.initializers.zeros, features.shape[1:2]).reshape(1, -1, 1, 1)
        gain = scale * jax.lax.rsqrt(jnp.maximum(mean_square - mean * mean, 0) + 1e-5)
        return apply_affine_relu(features, gain, bias - mean * gain, mask)
