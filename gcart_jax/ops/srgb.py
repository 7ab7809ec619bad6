"""The sRGB transfer function (IEC 61966-2-1), its inverse, and 8-bit quantization."""

import jax.numpy as jnp

from gcart_jax.arrays import Images


def srgb_to_linear(images: Images) -> Images:
    """Decode sRGB values to linear light."""
    return jnp.where(images <= 0.04045, images / 12.92, ((images + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(light: Images) -> Images:
    """Clip linear light to [0, 1], and encode it as sRGB values."""
    light = light.clip(0, 1)
    return jnp.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def quantize_to_8_bits(images: Images) -> Images:
    """Clip to [0, 1], and round to multiples of 1/255. The result is still float32."""
    return jnp.round(255 * images.clip(0, 1)) / 255
