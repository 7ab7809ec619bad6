"""Lantern: a learned denoiser, followed by a curve whose gain is solved for each photo."""

import math
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images, Planes, ValidMask
from gcart_jax.frontends.atrous_denoiser import AtrousDenoiser
from gcart_jax.frontends.base import Enhanced
from gcart_jax.frontends.local_correction import LocalCorrection, Means, Statistics

_CANDIDATE_GAIN_COUNT = 8
# A very dark photo is partly a dark scene, so the log gain moves only this fraction of the way
# from the prior gain to the solved one.
_ADAPTATION = 0.8
_PRIOR_GAIN = 16
# The correction ramps down from the first of these mean levels to the second.
_DARK_LEVEL = 0.15
_WELL_EXPOSED_LEVEL = 0.39
_DIM_LEVEL = 0.22  # A photo with at least this mean level is raised to `_WELL_EXPOSED_LEVEL`.
_HIGHLIGHT_RANGE = 0.2, 0.7  # A pixel's highlight weight ramps up over this range of its maximum.
_LIT_SCENE_FRACTION = 0.03  # The fraction of highlights at which `lit_scene_weight` is 1/2.
_MAX_BALANCE_RATIO = 1.5  # A channel's gain beyond this ratio to the others' would recolor a scene.


class _ImageMeans(NamedTuple):
    """The means of the planes from `Lantern.measure`."""

    color: Means
    highlight_fraction: Means
    gray: Means
    """The gray level at each candidate gain."""
    gray_fourth_power: Means
    """Its fourth power at each candidate gain."""
    noise: Means

    @classmethod
    def from_statistics(cls, statistics: Statistics) -> "_ImageMeans":
        boundaries = [0, 3, 4, 4 + _CANDIDATE_GAIN_COUNT, 4 + 2 * _CANDIDATE_GAIN_COUNT, None]
        return cls(*(statistics[0][:, start:end] for start, end in pairwise(boundaries)))

    @property
    def lit_scene_weight(self) -> Array:
        """Near 1 for a scene with highlights, whose color cast is not due to underexposure."""
        fraction = self.highlight_fraction
        return jnp.square(fraction) / (jnp.square(fraction) + _LIT_SCENE_FRACTION**2)


class Lantern(LocalCorrection):
    """y = (1 - h) · gx / (1 + (g - 1)x) + hx on the denoised image, with a gain g per channel.

    Black and white are fixed points, and the headroom h keeps highlights below white.
    """

    denoiser: AtrousDenoiser
    exposure: float
    max_gain: float
    headroom: float
    balance: float

    halo = AtrousDenoiser.halo
    pass_count = 1
    has_curve = True

    def measure(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> list[Array]:
        """Return the planes in the order of `_ImageMeans`."""
        images = images.clip(0, 1)
        channels = jnp.unstack(images, axis=-1)
        gray = reduce(jnp.add, channels) / 3
        highlights = _compute_highlight_weight(reduce(jnp.maximum, channels))
        grays = [
            self._apply_curve(gray, math.exp(log_gain)) for log_gain in self._candidate_log_gains
        ]
        fourth_powers = [plane**4 for plane in grays]
        return [
            *channels,
            highlights,
            *grays,
            *fourth_powers,
            *AtrousDenoiser.measure(images, valid_mask),
        ]

    def correct(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> Enhanced:
        images = images.clip(0, 1)
        gains = self._solve_gains(statistics)[:, None, None]
        mean_gain = gains.mean(-1, keepdims=True)
        # Only the noise that the gain amplifies is removed, so a gain of 1 changes nothing.
        amount = 1 - 1 / jnp.square(mean_gain)
        denoised = images + amount * (self._denoise(statistics, images, valid_mask) - images)
        denoised = denoised.clip(0, 1)
        corrected = self._apply_curve(denoised, gains)
        # The curve desaturates bright pixels, so highlights get one gain for all channels.
        peak = reduce(jnp.maximum, jnp.split(denoised, 3, axis=-1))
        hue_preserved = denoised * (self._apply_curve(peak, mean_gain) / jnp.maximum(peak, 1e-6))
        scene_weight = _ImageMeans.from_statistics(statistics).lit_scene_weight[:, None, None]
        hue_weight = jnp.maximum(_compute_highlight_weight(peak), scene_weight)
        corrected += hue_weight * (hue_preserved - corrected)
        return Enhanced(corrected, jnp.zeros(()), {"gain": gains[:, 0, 0]})

    def tone(self, statistics: Statistics, values: Planes) -> Planes:
        """Apply only the curve, without denoising or hue preservation."""
        return self._apply_curve(values, self._solve_gains(statistics)[..., None])

    def denoise_images(self, images: Images) -> Images:
        valid_mask = jnp.ones(images.shape[:3])
        return self._denoise(self.compute_statistics(images, valid_mask), images, valid_mask)

    def operations(self, pixels: int) -> int:
        return (AtrousDenoiser.operations_per_pixel + 3 * _CANDIDATE_GAIN_COUNT + 20) * pixels

    def _denoise(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> Images:
        return self.denoiser(_ImageMeans.from_statistics(statistics).noise, images, valid_mask)

    def _solve_gains(self, statistics: Statistics) -> Float32[Array, "batch 3"]:
        """Find the gain that adds the target brightness, and white-balance it across channels.

        Brightness is the mean fourth power, so a scene with highlights stays darker than a flat
        one. The target is added to the input's, so a lamp or a window does not limit the gain.
        """
        means = _ImageMeans.from_statistics(statistics)
        level = means.color.mean(-1, keepdims=True)
        darkness = ((_WELL_EXPOSED_LEVEL - level) / (_WELL_EXPOSED_LEVEL - _DARK_LEVEL)).clip(0, 1)
        target = means.gray_fourth_power[:, :1] + jnp.square(darkness) * self.exposure**4
        solved = self._interpolate_log_gain(
            _fourth_root(target), _fourth_root(means.gray_fourth_power)
        )
        prior = jnp.square(darkness) * math.log(_PRIOR_GAIN)
        # As `darkness` falls to 0, a dim photo is still raised to the well-exposed level.
        dim_weight = jnp.square(level / _DIM_LEVEL).clip(0, 1)
        min_level = level + (_WELL_EXPOSED_LEVEL - level) * dim_weight
        log_gain = jnp.maximum(
            prior + _ADAPTATION * (solved - prior),
            self._interpolate_log_gain(min_level, means.gray),
        )
        log_gain = jnp.minimum(log_gain, math.log(self.max_gain))
        log_balance = jnp.log((level + 1e-3) / (means.color + 1e-3)) * self.balance
        log_balance *= darkness * (1 - means.lit_scene_weight)
        limit = math.log(_MAX_BALANCE_RATIO)
        return jnp.exp(jnp.maximum(log_gain + log_balance.clip(-limit, limit), 0))

    @property
    def _candidate_log_gains(self) -> np.ndarray:
        return np.linspace(0, math.log(self.max_gain) / _ADAPTATION, _CANDIDATE_GAIN_COUNT)

    def _interpolate_log_gain(self, target: Array, candidates: Array) -> Array:
        """Return the log gain at which the increasing per-gain `candidates` reach `target`."""
        increments = jnp.maximum(candidates[:, 1:] - candidates[:, :-1], 1e-6)
        fractions = ((target - candidates[:, :-1]) / increments).clip(0, 1)
        return fractions.sum(-1, keepdims=True) * float(self._candidate_log_gains[1])

    def _apply_curve(self, x: Array, gain: Array | float) -> Array:
        return x + (1 - self.headroom) * (gain * x / (1 + (gain - 1) * x) - x)


def replace_noise_statistics(statistics: Statistics, source: Statistics) -> Statistics:
    """Return Lantern's `statistics` with the noise measurements of `source`."""
    noise = _ImageMeans.from_statistics(source).noise
    return (jnp.concatenate(_ImageMeans.from_statistics(statistics)._replace(noise=noise), axis=1),)


def _compute_highlight_weight(peak: Array) -> Array:
    low, high = _HIGHLIGHT_RANGE
    return ((peak - low) / (high - low)).clip(0, 1)


def _fourth_root(values: Array) -> Array:
    return jnp.sqrt(jnp.sqrt(values + 1e-12))
