"""A small network that trains in a few epochs, after Keller Jordan's airbench (2024)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import Images, Kernel, Logits
from gcart_jax.config.backbones import FastNetConfig
from gcart_jax.models.layers import get_compute_dtype, make_uniform_initializers
from gcart_jax.ops.convolution_layout import pad_edge, select_layout
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

_WHITENING_EPSILON = 5e-4  # Added to each eigenvalue, as a fraction of their mean.


class FastNet(nn.Module):
    """Frozen whitening, stages of two convolutions, global max pooling and a linear head.

    Each convolution is followed by BatchNorm with no scale, and GELU. Each stage pools once.
    """

    config: FastNetConfig
    classes: int

    @nn.compact
    def __call__(self, images: Images, training: bool = False) -> Logits:
        widths = self.config.widths
        dtype = get_compute_dtype(self.config, training)
        # A frozen backbone keeps its statistics.
        training = training and self.config.learns == "all"
        layout = select_layout(images.shape[1:3], pooling_count=len(widths))
        whitening = self.variable("constants", "whitening", compute_whitening_kernel, images).value
        maps = layout.convolve_patches(images - 0.5, jnp.concatenate([whitening, -whitening], -1))
        maps = layout.map_pixels(_gelu, maps)
        for index, width in enumerate(np.repeat(widths, 2).tolist()):
            kernel = self.param(
                f"kernel{index + 1}", _initialize_kernel, (3, 3, maps.shape[-1], width)
            )
            norm = nn.BatchNorm(
                not training, momentum=0.8, use_scale=False, name=f"norm{index + 1}"
            )
            maps = layout.convolve(maps, jnp.asarray(kernel), index % 2 == 0, dtype)
            maps = layout.map_pixels(partial(_normalize_and_activate, norm), maps)
        self.sow("intermediates", "features", maps)
        head_init = nn.initializers.normal(1)
        head = nn.Dense(
            self.classes,
            use_bias=False,
            precision=HIGHEST_PRECISION,
            kernel_init=head_init,
            name="head",
        )
        return head(layout.global_max_pool(maps)) / widths[-1]


def compute_whitening_kernel(images: Images) -> Kernel:
    """Return the principal components of the 2x2 patches, each scaled to unit variance."""
    image_count, height, width, _ = images.shape
    padded = pad_edge(images, height % 2, width % 2)
    patches = (
        padded.reshape(image_count, -1, 2, padded.shape[2] // 2, 6).swapaxes(2, 3).reshape(-1, 12)
    )
    patches -= patches.mean(0, keepdims=True)
    covariance = jnp.matmul(patches.T, patches, precision=HIGHEST_PRECISION) / len(patches)
    variances, directions = jnp.linalg.eigh(covariance)
    scales = jax.lax.rsqrt(variances.clip(0) + _WHITENING_EPSILON * variances.mean() + 1e-10)
    return (directions * scales[None]).reshape(2, 2, 3, 12)


def _normalize_and_activate(norm: nn.BatchNorm, values: Array) -> Array:
    return _gelu(norm(values))


def _gelu(values: Array) -> Array:
    return values * jax.nn.sigmoid(1.702 * values)


def _initialize_kernel(key: Array, shape: tuple[int, ...]) -> Kernel:
    """Initialize a kernel as PyTorch does, except that the first filters are the identity."""
    kernel = make_uniform_initializers(9 * shape[2])["kernel_init"](key, shape)
    identity_count = min(shape[2:])
    kernel = kernel.at[..., :identity_count].set(0)
    return kernel.at[1, 1, :identity_count, :identity_count].set(jnp.eye(identity_count))
