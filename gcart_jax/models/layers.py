"""Layers and initializers with PyTorch's conventions, which are part of the papers' recipes."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from gcart_jax.arrays import ChannelVector, Features
from gcart_jax.config.backbones import BackboneConfig
from gcart_jax.ops.convolution import select_convolution
from gcart_jax.runtime.hardware import HIGHEST_PRECISION, cpu_has_bfloat16, is_cpu_backend

he_normal_fan_out = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
small_normal_init = nn.initializers.normal(0.02)


def build_convolution(width: int, size: int, stride: int = 1, **options: Any) -> nn.Conv:
    """Return an `nn.Conv` with `width` output channels and a `size` x `size` kernel."""
    return nn.Conv(
        width,
        (size, size),
        stride,
        # Flax's "SAME" pads only one side at stride 2; PyTorch pads both.
        padding=size // 2,
        precision=HIGHEST_PRECISION,
        conv_general_dilated=select_convolution(),
        **options,
    )


def make_uniform_initializers(fan_in: int) -> dict[str, Any]:
    """Return a layer's `kernel_init` and `bias_init` arguments, uniform in ±1/√fan_in."""
    bound = fan_in**-0.5

    def initialize(
        key: jax.Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32
    ) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return {"kernel_init": initialize, "bias_init": initialize}


class BatchNormAffine(nn.Module):
    """BatchNorm that returns its gain and bias, with the variables of `nn.BatchNorm`.

    The gradient of `features * gain + bias` needs two sums over the features, and no centered copy.
    """

    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, features: Features, training: bool) -> tuple[ChannelVector, ChannelVector]:
        shape = features.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, shape)
        bias = self.param("bias", nn.initializers.zeros, shape)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_variance = self.variable("batch_stats", "var", jnp.ones, shape)
        mean, variance = running_mean.value, running_variance.value
        if training:
            features = features.astype(jnp.float32)
            mean = features.mean((0, 1, 2))
            variance = jnp.maximum(jnp.square(features).mean((0, 1, 2)) - jnp.square(mean), 0)
            if not self.is_initializing():
                for running, value in ((running_mean, mean), (running_variance, variance)):
                    running.value = self.momentum * running.value + (1 - self.momentum) * value
        gain = scale * jax.lax.rsqrt(variance + self.epsilon)
        return gain.reshape(1, 1, 1, -1), (bias - gain * mean).reshape(1, 1, 1, -1)


def get_compute_dtype(config: BackboneConfig, training: bool = False) -> DTypeLike:
    """Return the convolutions' dtype. Parameters and BatchNorm statistics are always float32."""
    if config.precision != "auto":
        return jnp.dtype(config.precision)
    is_bfloat16_faster = not is_cpu_backend() or (
        training and config.trains_in_bfloat16_on_cpu and cpu_has_bfloat16()
    )
    return jnp.dtype(jnp.bfloat16 if is_bfloat16_faster else jnp.float32)
