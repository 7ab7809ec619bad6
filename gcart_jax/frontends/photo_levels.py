"""Statistics of a photo's thumbnail, from which gcart_photo's limits are computed."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features

PerPhoto = Float32[Array, "batch 1"]

_BIN_COUNT = 24
_DETAIL_FACTOR = 2.5  # Few scenes have a standard deviation above this multiple of their detail.
_CLIPPED_RANGE = 0.96, 0.99  # A thumbnail pixel counts as clipped over this range of its gray.


class PhotoLevels(NamedTuple):
    """Levels in [0, 1]. They average over bands of quantiles, so a small crop barely moves them."""

    dark: PerPhoto
    """The gray level of the darkest tenth."""
    shadow: PerPhoto
    """The gray level between the 5th and 30th percentiles."""
    mean: PerPhoto
    bright: PerPhoto
    """The largest channel's level in the brightest 5%."""
    peak: PerPhoto
    """The largest channel's level in the brightest 0.5% of the fine thumbnail."""
    saturation: PerPhoto
    """One minus the ratio of `mean` to the largest channel's mean."""
    subject: PerPhoto
    """The mean gray level, weighted by its excess over `dark`: the level of whatever is lit."""
    contrast: PerPhoto
    """The standard deviation of gray, or less if that comes from a smooth gradient."""
    clipped_fraction: PerPhoto
    dark_color: Float32[Array, "batch 3"]
    """The mean color of the pixels at and below `dark`."""


def measure_levels(thumbnail: Features, fine_thumbnail: Features) -> PhotoLevels:
    """Compute the levels from NHWC thumbnails in [0, 1]. The fine one resolves small lamps."""
    batch_size, height, width, _ = thumbnail.shape
    planes = jnp.moveaxis(thumbnail, -1, 1).reshape(batch_size, 3, height * width)
    gray = planes.mean(1)
    gray_distribution = _compute_distribution(gray)
    dark = _average_quantiles(gray_distribution, 0.0, 0.1)
    mean = gray.mean(1, keepdims=True)
    deviation = jnp.sqrt(jnp.square(gray - mean).mean(1, keepdims=True) + 1e-12)
    light = jnp.maximum(gray - dark, 0)
    dark_weights = 1 / (1 + jnp.square(jnp.square(gray / (dark + 0.002))))
    return PhotoLevels(
        dark=dark,
        shadow=_average_quantiles(gray_distribution, 0.05, 0.3),
        mean=mean,
        bright=measure_quantiles(thumbnail.max(-1), 0.95, 1.0),
        peak=measure_quantiles(fine_thumbnail.max(-1), 0.995, 1.0),
        saturation=1 - (mean + 1e-3) / (planes.max(1).mean(1, keepdims=True) + 1e-3),
        subject=(light * gray).mean(1, keepdims=True) / (light.mean(1, keepdims=True) + 1e-6),
        contrast=jnp.minimum(deviation, _DETAIL_FACTOR * _measure_detail(thumbnail.mean(-1))),
        clipped_fraction=compute_ramp(gray, *_CLIPPED_RANGE).mean(1, keepdims=True),
        dark_color=(planes * dark_weights[:, None]).sum(2) / dark_weights.sum(1, keepdims=True),
    )


def measure_quantiles(plane: Float32[Array, "batch _ _"], start: float, stop: float) -> PerPhoto:
    """Return the mean level of a plane between its quantiles `start` and `stop`."""
    batch_size, height, width = plane.shape
    distribution = _compute_distribution(plane.reshape(batch_size, height * width))
    return _average_quantiles(distribution, start, stop)


def compute_ramp(values: Array, start: float, stop: float) -> Array:
    """Return 0 at `start`, 1 at `stop`, and a clipped linear function of `values` elsewhere."""
    return jnp.clip((values - start) / (stop - start), 0, 1)


def _measure_detail(gray: Float32[Array, "batch _ _"]) -> PerPhoto:
    """Return the mean absolute difference of adjacent pixels, summed over both axes."""
    vertical = jnp.abs(gray[:, 1:] - gray[:, :-1]).mean((1, 2))
    horizontal = jnp.abs(gray[:, :, 1:] - gray[:, :, :-1]).mean((1, 2))
    return (vertical + horizontal)[:, None]


def _compute_distribution(values: Float32[Array, "batch _"]) -> Float32[Array, "batch _"]:
    """Return the mean of the cumulative distribution of √`values` over each of the bins."""
    upper_edges = np.arange(1, _BIN_COUNT + 1, dtype=np.float32)[None, :, None]
    return jnp.clip(upper_edges - _BIN_COUNT * jnp.sqrt(values + 1e-12)[:, None], 0, 1).mean(2)


def _average_quantiles(distribution: Array, start: float, stop: float) -> PerPhoto:
    """Average the quantiles from `start` to `stop`, which needs no sort."""
    return jnp.square(compute_ramp(distribution, stop, start).mean(1, keepdims=True))
