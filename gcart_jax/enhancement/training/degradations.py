"""The random degradations that the guard objective trains a front-end to correct."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import Images
from gcart_jax.enhancement.training.camera import simulate_night_pair
from gcart_jax.ops.image_filters import pipeline_stage, scale_images
from gcart_jax.ops.srgb import linear_to_srgb, quantize_to_8_bits, srgb_to_linear
from gcart_jax.training.simulation import (
    PerPixel,
    RandomSampler,
    apply_gamma,
    assign_categories,
    build_coordinates,
)

# The probability that each is an image's primary degradation.
_PROBABILITIES = {
    "underexposure": 0.15,
    "color_cast": 0.11,
    "uneven_light": 0.14,
    "gamma": 0.12,
    "haze": 0.12,
}
_SECONDARY_PROBABILITY = 0.06  # Of each other degradation, for an image that has a primary one.
# All other images are their own targets. That includes these two kinds, on which no tone curve
# raised a classifier's accuracy.
_OVEREXPOSURE_PROBABILITY = 0.08
_NIGHT_PROBABILITY = 0.16


@pipeline_stage
def jitter_tone(key: PRNGKeyArray, images: Images) -> Images:
    """Vary gamma, gain and black level slightly, against overfitting to a few hundred photos."""
    sampler = RandomSampler(key, images)
    gamma = jnp.exp(sampler.uniform(-0.15, 0.15)) * sampler.sample_tint(0.05)
    images = apply_gamma(images, gamma) * sampler.uniform(0.97, 1.1)
    return quantize_to_8_bits(images - sampler.uniform_or_zero(0.03))


def degrade_images(key: PRNGKeyArray, images: Images) -> tuple[Images, Images]:
    """Apply random lighting errors, then sensor noise, then tone errors.

    Args:
        key: The random key.
        images: The clean images.

    Returns:
        The inputs and their targets. A target is the clean image if its degradation is to be
        corrected, and otherwise the input.
    """
    sampler_key, night_key = jax.random.split(key)
    sampler = RandomSampler(sampler_key, images)
    selector = sampler.uniform(0, 1)
    *primary_masks, is_overexposed = assign_categories(
        selector, [*_PROBABILITIES.values(), _OVEREXPOSURE_PROBABILITY]
    )
    is_correctable = selector < np.sum(list(_PROBABILITIES.values()))
    is_night = selector > 1 - _NIGHT_PROBABILITY
    masks = {
        name: is_correctable & (is_primary | (sampler.uniform(0, 1) < _SECONDARY_PROBABILITY))
        for name, is_primary in zip(_PROBABILITIES, primary_masks, strict=True)
    }

    cast = jnp.exp(sampler.sample_warmth(-1.3, 1.3)) * sampler.sample_tint(0.25)
    cast = jnp.where(masks["color_cast"], cast / cast.max(-1, keepdims=True), 1)
    gain = _sample_gain(
        sampler, images, masks["underexposure"], is_overexposed, masks["uneven_light"]
    )
    light = scale_images(srgb_to_linear(images) * gain, cast)
    inputs = _simulate_sensor(sampler, light, masks["underexposure"])
    night_images, _ = simulate_night_pair(RandomSampler(night_key, images), images)
    inputs = jnp.where(is_night, night_images * sampler.uniform(1, 2.5), inputs).clip(0, 1)
    inputs = _distort_gamma(sampler, inputs, masks["gamma"])
    inputs = _add_haze_and_quantize(sampler, inputs, masks["haze"])
    return inputs, jnp.where(is_correctable, images, inputs)


@pipeline_stage
def _sample_gain(
    sampler: RandomSampler,
    images: Images,
    is_underexposed: Array,
    is_overexposed: Array,
    is_uneven: Array,
) -> PerPixel:
    """Sample each pixel's multiplier of linear light."""
    stops = is_underexposed * sampler.uniform(-7, -1) + is_overexposed * sampler.uniform(0.4, 2.8)
    stops -= is_uneven * sampler.uniform(1.5, 7) * _sample_shading(sampler, images)
    return jnp.exp2(stops)


def _sample_shading(sampler: RandomSampler, images: Images) -> PerPixel:
    """Sample a linear ramp, a radial falloff or a smooth field, normalized to [0, 1]."""
    y, x = build_coordinates(*images.shape[1:3])
    angle = sampler.uniform(0, 2 * np.pi)
    selector = sampler.uniform(0, 1)
    ramp = y * jnp.sin(angle) + x * jnp.cos(angle)
    falloff = sampler.sample_squared_distance(margin=0.1)
    field = sampler.sample_smooth_field()
    shading = jnp.select([selector < 0.6, selector < 0.85], [ramp, falloff], field)
    shading -= shading.min((1, 2), keepdims=True)
    return shading / (shading.max((1, 2), keepdims=True) + 1e-6)


@pipeline_stage
def _simulate_sensor(sampler: RandomSampler, light: Images, is_noisy: Array) -> Images:
    """Add shot noise and read noise where `is_noisy`, and encode as sRGB."""
    noise = sampler.normal(*light.shape[1:]) * jnp.sqrt(light + 5e-4) * sampler.uniform(0, 0.02)
    return linear_to_srgb(light + is_noisy * noise)


@pipeline_stage
def _distort_gamma(sampler: RandomSampler, images: Images, is_distorted: Array) -> Images:
    return apply_gamma(images, jnp.exp(is_distorted * sampler.uniform(-1.2, 1.2)))


@pipeline_stage
def _add_haze_and_quantize(sampler: RandomSampler, images: Images, is_hazy: Array) -> Images:
    """Blend towards an airlight between the image's mean color and a random gray."""
    airlight = images.mean((1, 2), keepdims=True)
    airlight += sampler.uniform_or_zero(1, probability=0.4) * (sampler.uniform(0, 1) - airlight)
    transmission = jnp.exp(is_hazy * sampler.uniform(-3.2, 0))
    return quantize_to_8_bits(airlight + (images - airlight) * transmission)
