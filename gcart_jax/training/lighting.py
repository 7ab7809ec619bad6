"""Relighting: the classifier's night and glare augmentation, which the paper does not use.

It operates on sRGB values, where a change of light is approximately a multiplication.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from gcart_jax.arrays import Images, Pixels, from_images, to_images
from gcart_jax.config.schema import AugmentConfig
from gcart_jax.training.simulation import RandomSampler, add_lamps, add_read_noise, apply_gamma

_MIN_SPLIT_BATCH_SIZE = 16


def relight_batch(key: PRNGKeyArray, pixels: Pixels, config: AugmentConfig) -> Pixels:
    """Simulate night in the fraction `config.night` of a batch, and glare in `config.glare`.

    The batch is split by position, so the remaining images cost nothing. Rounding would distort
    the fractions of a batch of under 16 images, so there each image is assigned at random.

    Args:
        key: The random key.
        pixels: A shuffled batch.
        config: The fractions, and the night's dimming and noise.

    Returns:
        The batch, clipped and rounded to its dtype.
    """
    night_key, glare_key = jax.random.split(key)
    add_night = partial(
        simulate_night, night_key, max_dimming=config.night_dimming, max_noise=config.night_noise
    )
    add_glare = partial(simulate_glare, glare_key)
    thresholds = config.night, config.night + config.glare
    if any(thresholds) and len(pixels) < _MIN_SPLIT_BATCH_SIZE:
        samples = jax.random.uniform(jax.random.fold_in(key, 2), (len(pixels), 1, 1, 1))
        choices = [_apply_to_pixels(add_night, pixels), _apply_to_pixels(add_glare, pixels)]
        return jnp.select([samples < threshold for threshold in thresholds], choices, pixels)
    boundaries = [round(threshold * len(pixels)) for threshold in thresholds]
    night_pixels, glare_pixels, unchanged_pixels = jnp.split(pixels, boundaries)
    night_pixels = _apply_to_pixels(add_night, night_pixels)
    glare_pixels = _apply_to_pixels(add_glare, glare_pixels)
    return jnp.concatenate([night_pixels, glare_pixels, unchanged_pixels])


def simulate_night(
    key: PRNGKeyArray,
    images: Images,
    max_dimming: float,
    max_noise: float,
    min_saturation: float = 0,
    lamp_count: int = 4,
) -> Images:
    """Desaturate and darken, with uneven tinted light, lamps and noise. The result is unclipped."""
    sampler = RandomSampler(key, images)
    gray = images.mean(-1, keepdims=True)
    saturation = min_saturation + sampler.uniform_or_zero(1 - min_saturation, probability=0.77)
    scene = gray + (images - gray) * saturation
    falloff = sampler.sample_squared_distance(margin=0.3) * sampler.uniform_or_zero(8)
    light = jnp.exp(sampler.sample_smooth_field() * sampler.uniform(0, 1) - falloff)
    scene = apply_gamma(scene, sampler.uniform(1, 3)) * light
    scene /= scene.max((1, 2, 3), keepdims=True) + 1e-3
    scene = (scene - sampler.uniform_or_zero(0.08)).clip(0)
    scene = scene * sampler.uniform(0.6, 1.3) * sampler.sample_tint(0.25)
    scene = add_lamps(
        sampler, scene, lamp_count, probability=0.5, radius_range=(0.015, 0.09), tint_log_std=0.3
    )
    exposed = scene.clip(0, 1) * jnp.exp(sampler.uniform(-max_dimming, 0.3))
    return add_read_noise(sampler, exposed, max_noise)


def simulate_glare(key: PRNGKeyArray, images: Images) -> Images:
    """Raise the black level and the gain. Highlights keep their hue, or are left to be clipped."""
    sampler = RandomSampler(key, images)
    scene = apply_gamma(images, sampler.uniform(0.45, 1.2))
    scene = scene * sampler.uniform(1, 1.8) + sampler.uniform(0, 0.3)
    peak = jnp.maximum(scene.max(-1, keepdims=True), 1)
    return jnp.where(sampler.uniform(0, 1) < 0.5, scene / peak, scene)


def _apply_to_pixels(simulate: Callable[[Images], Images], pixels: Pixels) -> Pixels:
    return from_images(simulate(to_images(pixels)), pixels.dtype) if len(pixels) else pixels
