"""Simulated night photos: `lighting.py`'s night, under night's light sources and through a camera.

The ranges follow real night photos cropped to their objects, whose median level is 31 of 255, and
whose brightest percentile has a median of 175.
"""

import operator

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import Images, check_range, from_images, to_images, validate_images
from gcart_jax.errors import ConfigError
from gcart_jax.ops.image_filters import (
    blur_coarsely,
    clip_images,
    pipeline_stage,
    select_images,
    simulate_jpeg,
    to_gray,
)
from gcart_jax.ops.srgb import quantize_to_8_bits
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.training import lighting
from gcart_jax.training.simulation import PerImage, RandomSampler, add_read_noise, compute_mean

_SILHOUETTE_PROBABILITY = 0.25
_COLORED_LIGHT_PROBABILITY = 0.25
_CAST_PROBABILITY = 0.65
_MONOCHROME_PROBABILITY = 0.08
_MEDIAN_LEVEL = 0.11
_LEVEL_LOG_STD = 0.7
_MAX_GAIN = 4
_BLOTCH_SIZE = 4  # In pixels.


def simulate_night(images: ArrayLike, seed: int) -> np.ndarray:
    """Turn daytime photos into random night photos, as `gcart adapt` does.

    Args:
        images: RGB pixels of shape (height, width, 3) or (count, height, width, 3), as uint8,
            uint16 or floats in [0, 1]. They must not be normalized yet.
        seed: From 0 to 2**32 - 1. Each image of a batch gets its own lighting. Pass a new seed for
            each batch, such as the step number.

    Returns:
        The night photos, with the shape and dtype of `images`, quantized to 8 bits.

    Raises:
        GcartError: If `images` or `seed` is invalid.
    """
    pixels = validate_images(images)
    check_range(pixels)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise ConfigError(f"seed must be an integer from 0 to 2**32 - 1, got {seed!r}.")
    if not pixels.size:
        return pixels.copy()
    batch = pixels.reshape(-1, *pixels.shape[-3:])
    night = _simulate_pixels(jax.random.key(operator.index(seed)), batch)
    return np.array(night, pixels.dtype).reshape(pixels.shape)


@jit_with_options(shape_argument_index=1)
def _simulate_pixels(key: PRNGKeyArray, pixels: Array) -> Array:
    return from_images(simulate_night_photos(key, to_images(pixels).clip(0, 1)), pixels.dtype)


def simulate_night_photos(key: PRNGKeyArray, images: Images) -> Images:
    """Relight, expose, blur and compress `images`. This is `simulate_night` as a JAX function."""
    sampler_key, lighting_key = jax.random.split(key)
    sampler = RandomSampler(sampler_key, images)
    scene = _darken_into_silhouettes(sampler, images)
    scene = lighting.simulate_night(
        lighting_key, scene, max_dimming=0, max_noise=0, min_saturation=0.45, lamp_count=2
    )
    scene = _expose_scene(sampler, _color_light(sampler, scene, images))
    return _simulate_camera(sampler, scene)


@pipeline_stage
def _darken_into_silhouettes(sampler: RandomSampler, images: Images) -> Images:
    """Dim the regions that are darker than the mean, as backlight does."""
    gray = to_gray(images)
    excess = (gray + blur_coarsely(gray)) / 2 - compute_mean(gray)
    lit_mask = jax.nn.sigmoid(14 * (excess - sampler.uniform(-0.05, 0.15)))
    gain = lit_mask + (1 - lit_mask) * sampler.uniform(0.08, 0.45)
    return images * jnp.where(sampler.uniform(0, 1) < _SILHOUETTE_PROBABILITY, gain, 1)


@pipeline_stage
def _color_light(sampler: RandomSampler, scene: Images, day_images: Images) -> Images:
    """Apply a cast between dusk's blue and sodium's orange, and sometimes two colored lights."""
    log_stds = np.array([0.9, 0.36, 0.9], np.float32).reshape(1, 1, 1, 3)  # Green light is rare.
    first, second = (_normalize_color(sampler.normal(1, 1, 3) * log_stds) for _ in range(2))
    gray = to_gray(day_images)
    tonal_bias = sampler.uniform(-8, 8) * (gray - compute_mean(gray))
    weight = jax.nn.sigmoid(3 * sampler.sample_smooth_field() + tonal_bias)
    has_lights = sampler.uniform(0, 1) < _COLORED_LIGHT_PROBABILITY
    lights = jnp.where(has_lights, weight * first + (1 - weight) * second, 1)
    has_cast = sampler.uniform(0, 1) < _CAST_PROBABILITY
    cast = _normalize_color(has_cast * sampler.sample_warmth(-0.5, 1, red_weight=0.75))
    is_monochrome = sampler.uniform(0, 1) < _MONOCHROME_PROBABILITY
    return select_images(is_monochrome, to_gray(scene), scene * lights * cast)


@pipeline_stage
def _expose_scene(sampler: RandomSampler, scene: Images) -> Images:
    """Scale each scene to a log-normal mean level. Highlights may exceed 1."""
    level = _MEDIAN_LEVEL * jnp.exp(_LEVEL_LOG_STD * sampler.normal(1, 1, 1))
    return scene * jnp.minimum(level / (compute_mean(scene) + 1e-4), _MAX_GAIN)


def _simulate_camera(sampler: RandomSampler, scene: Images) -> Images:
    """Add blotchy color noise and read noise, lose resolution, and compress to 8 bits."""
    _, height, width, _ = scene.shape
    blotches = sampler.normal(-(-height // _BLOTCH_SIZE), -(-width // _BLOTCH_SIZE), 3)
    blotches = jax.image.resize(blotches, scene.shape, "linear")
    noisy = add_read_noise(sampler, scene + blotches * jnp.square(sampler.uniform(0, 0.15)), 0.03)
    # The blur is proportional to the image's size, so that it leaves a small image recognizable.
    sigma = 0.2 + sampler.uniform_or_zero(1.4) * min(height, width) / 128
    blurred = jnp.einsum("bij,bjwc->biwc", _build_blur_matrices(sigma, height), noisy)
    blurred = jnp.einsum("bij,bhjc->bhic", _build_blur_matrices(sigma, width), blurred)
    jpeg_step = (sampler.uniform_or_zero(8) + 1e-3) / 255
    return quantize_to_8_bits(simulate_jpeg(clip_images(blurred), jpeg_step))


def _build_blur_matrices(sigma: PerImage, length: int) -> Array:
    """Return each image's (length, length) Gaussian filter, with rows that sum to 1."""
    offsets = jnp.arange(length).reshape(1, -1, 1) - jnp.arange(length).reshape(1, 1, -1)
    return jax.nn.softmax(-0.5 * jnp.square(offsets / sigma[..., 0]), axis=-1)


def _normalize_color(log_gains: Array) -> Array:
    """Return the gains, scaled so that the largest channel's is 1."""
    return jnp.exp(log_gains - log_gains.max(-1, keepdims=True))
