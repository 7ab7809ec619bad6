"""The random sampler and the lighting effects that the training simulators share.

The simulators are `training/lighting.py`, and `camera.py`, `degradations.py` and `denoising.py` in
`enhancement/training/`. Each sample depends on the number of samples before it, so reordering
calls changes the training data, and stored runs would no longer resume exactly.
"""

import itertools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32, PRNGKeyArray

from gcart_jax.arrays import Images

PerImage = Float32[Array, "batch 1 1 1"]
PerChannel = Float32[Array, "batch 1 1 3"]
PerPixel = Float32[Array, "batch height width 1"]

_MAX_SAMPLE_COUNT = 64  # For each sampler. Exceeding it raises while the step is traced.


class RandomSampler:
    """A sequence of random arrays with one row for each image, which broadcast against `images`."""

    def __init__(self, key: PRNGKeyArray, images: Images) -> None:
        self._batch_size, self._height, self._width, _ = images.shape
        self._key = key
        # One call for all the scalars compiles far faster than one call for each.
        self._uniforms = jax.random.uniform(key, (_MAX_SAMPLE_COUNT, self._batch_size, 1, 1, 1))
        self._counter = itertools.count()

    def uniform(self, low: float, high: float) -> PerImage:
        """Sample uniformly from [`low`, `high`)."""
        return low + (high - low) * jax.lax.index_in_dim(self._uniforms, next(self._counter))[0]

    def uniform_or_zero(self, high: float, probability: float = 0.5) -> PerImage:
        """Sample uniformly from [0, `high`) with `probability`, and otherwise return 0."""
        return self.uniform(high - high / probability, high).clip(0)

    def normal(self, *shape: int) -> Float32[Array, "batch _ _ _"]:
        """Sample a standard normal array of `shape` for each image."""
        key = jax.random.fold_in(self._key, next(self._counter))
        return jax.random.normal(key, (self._batch_size, *shape))

    def sample_tint(self, log_std: float) -> PerChannel:
        """Sample a log-normal gain for each channel."""
        return jnp.exp(log_std * self.normal(1, 1, 3))

    def sample_warmth(self, low: float, high: float, red_weight: float = 1) -> PerChannel:
        """Sample the log gains (`red_weight` w, 0, -w), with w uniform in [`low`, `high`)."""
        weights = np.array([red_weight, 0, -1], np.float32).reshape(1, 1, 1, 3)
        return self.uniform(low, high) * weights

    def sample_smooth_field(self) -> PerPixel:
        """Sample a standard normal 3x3 grid, and interpolate it bilinearly to the image's size."""
        shape = (self._batch_size, self._height, self._width, 1)
        return jax.image.resize(self.normal(3, 3, 1), shape, "linear")

    def sample_squared_distance(self, margin: float) -> PerPixel:
        """Return squared distances from a random point at least `margin` inside the unit square."""
        y, x = build_coordinates(self._height, self._width)
        dy = y - self.uniform(margin, 1 - margin)
        dx = x - self.uniform(margin, 1 - margin)
        return dy * dy + dx * dx


def build_coordinates(height: int, width: int) -> tuple[Array, Array]:
    """Return y and x, each from 0 to 1, which broadcast against NHWC images."""
    y = jnp.linspace(0, 1, height).reshape(1, -1, 1, 1)
    x = jnp.linspace(0, 1, width).reshape(1, 1, -1, 1)
    return y, x


def assign_categories(
    samples: PerImage, probabilities: Iterable[float]
) -> list[Bool[Array, "batch 1 1 1"]]:
    """Turn uniform `samples` from [0, 1) into one exclusive mask for each of `probabilities`."""
    bounds = np.cumsum([0, *probabilities])
    return [(start <= samples) & (samples < end) for start, end in itertools.pairwise(bounds)]


def apply_gamma(images: Images, gamma: Array) -> Images:
    """Raise values to the power `gamma`, after clipping them to at least 1e-6."""
    return jnp.exp(gamma * jnp.log(images.clip(1e-6)))


def add_lamps(
    sampler: RandomSampler,
    images: Images,
    count: int,
    probability: float,
    radius_range: tuple[float, float],
    tint_log_std: float,
) -> Images:
    """Add point lights, whose intensity is up to 2 / (1 + distance² / radius²)².

    Args:
        sampler: The source of randomness.
        images: The scenes.
        count: The maximum number of lamps in an image.
        probability: The probability that each lamp is on.
        radius_range: The minimum and maximum radius, as a fraction of the image's side.
        tint_log_std: The standard deviation of the log gain of each channel of a lamp.

    Returns:
        The scenes with the lamps, not clipped.
    """
    for _ in range(count):
        squared_distance = sampler.sample_squared_distance(margin=0)
        squared_distance /= jnp.square(sampler.uniform(*radius_range))
        intensity = sampler.uniform_or_zero(2, probability) * sampler.sample_tint(tint_log_std)
        images += intensity / jnp.square(1 + squared_distance)
    return images


def add_read_noise(sampler: RandomSampler, images: Images, max_std: float) -> Images:
    """Add Gaussian noise. The square root of its standard deviation is uniform for each image."""
    noise = sampler.normal(*images.shape[1:])
    return images + noise * jnp.square(sampler.uniform(0, max_std**0.5))


def compute_mean(images: Array) -> PerImage:
    """Return each image's mean over its pixels and channels."""
    return images.mean((1, 2, 3), keepdims=True)
