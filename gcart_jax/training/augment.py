"""Augmentation of 8-bit or 16-bit pixels. Each random function takes its key first."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import Pixels
from gcart_jax.config.schema import AugmentConfig


def augment_batch(key: PRNGKeyArray, pixels: Pixels, config: AugmentConfig) -> Pixels:
    """Apply the random crop, zoom, flip, cutout and brightness that `config` enables, in order."""
    crop_key, flip_key, brightness_key = jax.random.split(key, 3)
    pixels = random_crop(crop_key, pixels, config.crop_padding, config.crop_border)
    if config.crop_area < 1:
        from gcart_jax.training.extra_augment import random_zoom

        pixels = random_zoom(jax.random.fold_in(key, 4), pixels, config.crop_area)
    if config.flip and not config.alternate_flips:
        pixels = random_flip(flip_key, pixels)
    if config.cutout:
        from gcart_jax.training.extra_augment import random_cutout

        pixels = random_cutout(jax.random.fold_in(key, 6), pixels, config.cutout)
    return random_brightness(brightness_key, pixels, *config.brightness)


def random_crop(key: PRNGKeyArray, pixels: Pixels, padding: int, border: str = "black") -> Pixels:
    """Pad each side by `padding`, and crop the original size at a random offset."""
    widths = ((0, 0), (padding, padding), (padding, padding), (0, 0))
    padded = jnp.pad(pixels, widths, "constant" if border == "black" else border)
    tops, lefts = jax.random.randint(key, (2, len(pixels)), 0, 2 * padding + 1)

    def crop_image(image: Array, top: Array, left: Array) -> Array:
        return jax.lax.dynamic_slice(image, (top, left, 0), pixels.shape[1:])

    return jax.vmap(crop_image)(padded, tops, lefts)


def random_flip(key: PRNGKeyArray, pixels: Pixels) -> Pixels:
    """Flip each image horizontally with probability 0.5."""
    is_flipped = jax.random.bernoulli(key, shape=(len(pixels), 1, 1, 1))
    return jnp.where(is_flipped, pixels[:, :, ::-1], pixels)


def random_brightness(
    key: PRNGKeyArray, pixels: Pixels, min_factor: float, max_factor: float
) -> Pixels:
    """Multiply each image by a uniform factor, truncating as torchvision does on PIL images."""
    factors = jax.random.uniform(key, (len(pixels), 1, 1, 1), minval=min_factor, maxval=max_factor)
    return jnp.minimum(pixels * factors, jnp.iinfo(pixels.dtype).max).astype(pixels.dtype)
