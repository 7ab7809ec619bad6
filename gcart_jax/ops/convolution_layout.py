"""FastNet's operations, on feature maps whose memory layout depends on the implementation."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from gcart_jax.arrays import Features, Images, Kernel
from gcart_jax.ops.convolution import convolve
from gcart_jax.ops.cpu import convolution_layout as cpu_layout
from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled


@runtime_checkable
class Layout(Protocol):
    """Operations on feature maps with the channels last and the other axes in any order."""

    def convolve_patches(self, images: Images, kernel: Kernel) -> Array:
        """Convert NHWC images to maps by a 2x2 convolution that repeats the last row and column."""

    def convolve(self, maps: Array, kernel: Kernel, pool: bool, dtype: DTypeLike) -> Array:
        """Apply a zero-padded 3x3 convolution in `dtype`, then a 2x2 max-pool if `pool`."""

    def map_pixels(self, function: Callable[[Array], Array], maps: Array) -> Array:
        """Apply `function` in float32. It must treat all axes but the last as batch axes."""

    def global_max_pool(self, maps: Array) -> Array:
        """Return the maximum over the pixels, as (batch, channels)."""


def select_layout(image_size: Sequence[int], pooling_count: int) -> Layout:
    """Return the CPU layout if it supports `image_size` and one device, or else the reference."""
    is_supported = cpu_layout.supports_size(image_size, pooling_count) and jax.device_count() == 1
    return cpu_layout if is_supported and is_cpu_tuning_enabled() else _ReferenceLayout()


class _ReferenceLayout:
    """The reference `Layout`: NHWC maps of any size, on any device."""

    @staticmethod
    def convolve_patches(images: Images, kernel: Kernel) -> Features:
        return convolve(pad_edge(images, 1, 1), kernel, padding=0)

    @staticmethod
    def convolve(maps: Features, kernel: Kernel, pool: bool, dtype: DTypeLike) -> Features:
        maps = convolve(maps.astype(dtype), kernel.astype(dtype), padding=1)
        if not pool:
            return maps
        batch_size, height, width, channel_count = maps.shape
        maps = pad_edge(maps, height % 2, width % 2)
        windows = maps.reshape(batch_size, (height + 1) // 2, 2, (width + 1) // 2, 2, channel_count)
        return windows.max((2, 4))

    @staticmethod
    def map_pixels(function: Callable[[Array], Array], maps: Features) -> Features:
        return function(maps.astype(jnp.float32))

    @staticmethod
    def global_max_pool(maps: Features) -> Array:
        return maps.max((1, 2))


def pad_edge(maps: Array, row_count: int, column_count: int) -> Array:
    """Repeat the last row and column of NHWC `maps`. jax2onnx mistranslates `jnp.pad`'s "edge"."""
    maps = jnp.concatenate([maps, *[maps[:, -1:]] * row_count], axis=1)
    return jnp.concatenate([maps, *[maps[:, :, -1:]] * column_count], axis=2)
