"""Zero-DCE (Guo et al., 2020), and its two small variants from GC-ART's paper."""

import flax.linen as nn
import jax.numpy as jnp

from gcart_jax.arrays import Features, Images, ValidMask
from gcart_jax.frontends.base import Enhanced
from gcart_jax.frontends.local_correction import LocalCorrection, Statistics
from gcart_jax.models.layers import build_convolution, make_uniform_initializers, small_normal_init

_ITERATION_COUNT = 8
_ZERO_INITIALIZERS = {"kernel_init": nn.initializers.zeros, "bias_init": nn.initializers.zeros}


class ZeroDCE(LocalCorrection):
    """Seven convolutions predict eight maps α in (-1, 1), one for each step of x + αx(1 - x)."""

    width: int
    halo = 7

    @nn.compact
    def correct(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> Enhanced:
        def apply_layer(features: Features, width: int = self.width) -> Features:
            bias_init = make_uniform_initializers(9 * features.shape[-1])["bias_init"]
            convolve = build_convolution(
                width, 3, kernel_init=small_normal_init, bias_init=bias_init
            )
            return convolve(features * valid_mask[..., None])

        skips = [nn.relu(apply_layer(images))]
        for _ in range(3):
            skips.append(nn.relu(apply_layer(skips[-1])))
        features = nn.relu(apply_layer(jnp.concatenate([skips[2], skips[3]], axis=-1)))
        features = nn.relu(apply_layer(jnp.concatenate([skips[1], features], axis=-1)))
        alphas = jnp.tanh(
            apply_layer(jnp.concatenate([skips[0], features], axis=-1), 3 * _ITERATION_COUNT)
        )
        for alpha in jnp.split(alphas, _ITERATION_COUNT, axis=-1):
            images = images + alpha * images * (1 - images)
        return Enhanced(images, jnp.zeros(()), {"alpha": alphas})

    def operations(self, pixels: int) -> int:
        return 5 * _ITERATION_COUNT * pixels


class MiniZeroDCE(LocalCorrection):
    """Three convolutions predict one map α in (-1, 1) for repeated steps of x + αx(1 - x).

    It is initialized to the identity.
    """

    width: int
    iterations: int
    separable: bool
    halo = 3

    @nn.compact
    def correct(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> Enhanced:
        features = images * valid_mask[..., None]
        for _ in range(2):
            features = nn.relu(self._apply_layer(features, self.width)) * valid_mask[..., None]
        alpha = jnp.tanh(self._apply_layer(features, 3, zero_init=True))
        for _ in range(self.iterations):
            images = images + alpha * images * (1 - images)
        return Enhanced(images, jnp.zeros((), jnp.float32), {"alpha": alpha})

    def operations(self, pixels: int) -> int:
        return 5 * self.iterations * pixels

    def _apply_layer(self, features: Features, width: int, zero_init: bool = False) -> Features:
        input_width = features.shape[-1]
        kernel_size = 1 if self.separable else 3
        if self.separable:
            depthwise = build_convolution(
                input_width, 3, feature_group_count=input_width, **make_uniform_initializers(9)
            )
            features = depthwise(features)
        fan_in = kernel_size * kernel_size * input_width
        initializers = _ZERO_INITIALIZERS if zero_init else make_uniform_initializers(fan_in)
        return build_convolution(width, kernel_size, **initializers)(features)
