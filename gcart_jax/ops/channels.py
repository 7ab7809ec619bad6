"""Color operations on images that are held as one plane per channel.

A last axis of length 3 is slow in XLA and in ONNX Runtime. On a CPU, a fusion barrier follows each
plane that has several consumers, since XLA would recompute the plane for each of them.
"""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float32

from gcart_jax.arrays import AnyPixels, from_images, to_images
from gcart_jax.runtime.dispatch import apply_fusion_barrier, is_cpu_tuning_enabled

Plane = Float32[Array, "batch _ _"]


def split_channels(pixels: AnyPixels) -> list[Plane]:
    """Convert NHWC pixels to float RGB planes. Integers are transposed first, being smaller."""
    return [to_images(plane) for plane in jnp.unstack(jnp.moveaxis(pixels, -1, 1), axis=1)]


def quantize(values: Array, dtype: DTypeLike) -> Array:
    """Clip and round `values` to the range of an integer `dtype`, or cast them to a float one."""
    if not is_cpu_tuning_enabled() or jnp.issubdtype(dtype, jnp.floating):
        return from_images(values, dtype)
    # Adding 2²³ rounds a float32 into the low bits of its mantissa, at half the cost.
    return (values.clip(0, 1) * jnp.iinfo(dtype).max + 2.0**23).view(jnp.int32).astype(dtype)


def merge_channels(channels: list[Plane], dtype: DTypeLike) -> AnyPixels:
    """Convert float RGB planes to NHWC pixels of `dtype`."""
    planes = [quantize(channel, dtype) for channel in channels]
    if not is_cpu_tuning_enabled():
        return jnp.moveaxis(jnp.stack(planes, axis=1), 1, -1)
    # XLA vectorizes a select, but stacks one element at a time.
    red, green, blue = (apply_fusion_barrier(plane)[..., None] for plane in planes)
    channel_index = jax.lax.broadcasted_iota(jnp.int32, (*planes[0].shape, 3), 3)
    return jnp.where(channel_index == 0, red, jnp.where(channel_index == 1, green, blue))


def rgb_to_opponent(channels: list[Plane]) -> list[Plane]:
    """Convert RGB planes to luma, red-blue chroma and green chroma."""
    red, green, blue = channels
    luma = (red + green + blue) / 3
    return [luma, (red - blue) / 2, green - luma]


def opponent_to_rgb(planes: list[Plane]) -> list[Plane]:
    """Invert `rgb_to_opponent`."""
    luma, red_blue, green = planes
    red_blue_mean = luma - green / 2
    return [red_blue_mean + red_blue, luma + green, red_blue_mean - red_blue]


def clip01(plane: Plane) -> Plane:
    """Clip to [0, 1]. This exports as one ONNX operation, and the `clip` method as two."""
    return jnp.clip(plane, 0, 1)


def clip_channels(channels: list[Plane]) -> list[Plane]:
    """Clip each plane to [0, 1]."""
    return [apply_fusion_barrier(clip01(channel)) for channel in channels]


def average_channels(channels: list[Plane]) -> Plane:
    """Return the gray level, which is the mean of the RGB planes."""
    return apply_fusion_barrier((channels[0] + channels[1] + channels[2]) / 3)


def adjust_levels(channels: list[Plane], black: Array, scale: Array, gain: Plane) -> list[Plane]:
    """Return clip((x - black) · scale · gain), with (batch, 3) `black` and `scale`."""
    blacks = jnp.unstack(black[..., None, None], axis=1)
    scales = jnp.unstack(scale[..., None, None], axis=1)
    return [
        clip01((apply_fusion_barrier(channel) - blacks[index]) * scales[index] * gain)
        for index, channel in enumerate(channels)
    ]


def adjust_saturation(channels: list[Plane], gray: Plane, saturation: Plane) -> list[Plane]:
    """Return clip(gray + saturation · (x - gray)) for each plane x."""
    saturation = apply_fusion_barrier(saturation)
    return clip_channels([gray + saturation * (channel - gray) for channel in channels])


def desaturate(channels: list[Plane], amount: Plane) -> list[Plane]:
    """Return (1 - amount) · x + amount · gray for each plane x, where gray is the planes' mean."""
    red, green, blue = map(apply_fusion_barrier, channels)
    weighted_gray = apply_fusion_barrier((red + green + blue) * (amount / 3))
    return [channel * (1 - amount) + weighted_gray for channel in (red, green, blue)]


def blend_channels(
    first_weight: Plane, first: list[Plane], second_weight: Plane, second: list[Plane]
) -> list[Plane]:
    """Return the weighted sum of two images, with weights that all channels share."""
    first_weight = apply_fusion_barrier(first_weight)
    second_weight = apply_fusion_barrier(second_weight)
    return [first_weight * a + second_weight * b for a, b in zip(first, second, strict=True)]
