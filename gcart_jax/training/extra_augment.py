"""The augmentations that the paper does not use: zoom, cutout and alternating flips."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import Pixels, from_images, to_images


def random_zoom(key: PRNGKeyArray, pixels: Pixels, min_area: float) -> Pixels:
    """Crop `min_area` to 1 of the area at a random offset, and resize it to the original size."""
    samples = jax.random.uniform(key, (len(pixels), 3))
    size = jnp.array(pixels.shape[1:3])

    def zoom_image(image: Array, sample: Array) -> Array:
        scale = jnp.full(2, jax.lax.rsqrt(min_area + (1 - min_area) * sample[0]))
        shift = (1 - scale) * size * sample[1:]
        return jax.image.scale_and_translate(image, image.shape, (0, 1), scale, shift, "cubic")

    return from_images(jax.vmap(zoom_image)(to_images(pixels), samples), pixels.dtype)


def random_cutout(key: PRNGKeyArray, pixels: Pixels, side: int) -> Pixels:
    """Fill a random square inside each image with its mean color (DeVries and Taylor, 2017).

    Unlike black, the mean does not shift the statistics that a front-end normalizes by.
    """

    def sample_interval(key: PRNGKeyArray, length: int) -> Array:
        starts = jax.random.randint(key, (len(pixels), 1), 0, max(length - side, 0) + 1)
        offsets = jnp.arange(length)[None] - starts
        return (offsets >= 0) & (offsets < side)

    rows, columns = map(sample_interval, jax.random.split(key), pixels.shape[1:3])
    fill = pixels.mean((1, 2), keepdims=True).round().astype(pixels.dtype)
    return jnp.where(rows[:, :, None, None] & columns[:, None, :, None], fill, pixels)


def alternate_flip(pixels: Pixels, epoch: Array) -> Pixels:
    """Flip about half of the images in even epochs, and the others in odd epochs.

    The parity of an image's pixel sum selects its half, so its index is not needed.
    """
    is_flipped = (pixels.sum((1, 2, 3), jnp.int32, keepdims=True) + epoch) % 2 == 1
    return jnp.where(is_flipped, pixels[:, :, ::-1], pixels)
