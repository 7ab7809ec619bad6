"""Closed-form limits on gcart_photo's correction, which hold for any weights."""

import math

import jax.numpy as jnp
from jaxtyping import Array

from gcart_jax.arrays import Features
from gcart_jax.frontends.base import CurveParams
from gcart_jax.frontends.photo_levels import PerPhoto, PhotoLevels, compute_ramp
from gcart_jax.ops.grids import average_pool

_DIM_MEAN_RANGE = 0.39, 0.31  # Brightening fades in as the mean level falls over this range.
_CLIPPED_FRACTION_RANGE = 0.005, 0.03  # Darkening fades in over this range of clipped area,
_OVEREXPOSED_DARK_RANGE = 0.12, 0.26  # and over this range of the dark level.
_HIGH_KEY_SHADOW_RANGE = 0.62, 0.72  # A page or snow has a shadow level above this range.
_LIGHT_SCORE_RANGE = 0.43, 0.58  # A scene counts as lit over this range of its score.
_PEAK_STOP_WEIGHT = 0.1  # The score is the saturation, plus this for each stop of peak² / mean.
_MIN_SATURATION = 0.16  # A gray photo is scored with this saturation, so that its lamps count.
_SPOTLIGHT_RATIO_RANGE = 3.5, 5.0  # A scene also counts as lit over this range of subject / mean.
_BLANK_GAIN = 3  # The gain limit of a photo without contrast, such as a lens cap.
_GAIN_PER_CONTRAST_LEVEL = 14  # Each 8-bit level of contrast adds this to that limit.
_MAX_HEADROOM_FACTOR = 8  # The gain limit, as a multiple of the gain that fills the range.
_MAX_SUBJECT_LEVEL = 0.9  # The gain takes a lit subject no further than this level,
_MIN_SUBJECT_LIMIT = 2  # unless it is below this value.
_BLACK_RATIO_RANGE = 0.05, 0.02  # The darkest tenth is black over this range of dark / bright.
_NIGHT_BLACK_RATIO_RANGE = 0.2, 0.1  # The same, in a low-key photo with lit areas.
_LOW_KEY_RATIO_RANGE = 0.4, 0.3  # A photo is low-key over this range of mean / bright.
_NIGHT_BRIGHT_RANGE = 0.1, 0.2  # Below this bright level, it is underexposed instead.
_BLANK_CONTRAST_RANGE = 2 / 255, 1 / 255  # A photo is blank over this range of contrast.
_TINTED_LEVEL_RANGE = 0.12, 0.06  # The darkest tenth's color is a tint over this range.
_BLACK_LIFT = 0.07  # The most by which black is raised.
_QUANTIZATION_FLOOR = 2 / 255  # Chroma at this level is not amplified.
_KNEE_FRACTION = 0.18  # The shadows end at one to two times this fraction of the bright level.
_MIN_KNEE = 4 / 255
_BLANK_KNEE = 24 / 255  # Added for a blank photo, such as a night sky, whose color is mostly noise.
_SHADOW_TARGET = 0.4  # The level to which `shadows` raises the shadows.
_MAX_SHADOW_GAIN = 6
_LOCAL_LIFT_FRACTION = 0.7
_SHADOWS_RELAXATION = 2  # At shadows=1, the black lift is tripled and the knee is a third.


def _compute_overexposure_weight(levels: PhotoLevels) -> PerPhoto:
    """Return 1 for a photo that has clipped highlights and no shadows, and 0 for most others."""
    clipping_weight = compute_ramp(levels.clipped_fraction, *_CLIPPED_FRACTION_RANGE)
    high_key_weight = compute_ramp(levels.shadow, *_HIGH_KEY_SHADOW_RANGE)
    dark_weight = compute_ramp(levels.dark, *_OVEREXPOSED_DARK_RANGE)
    return clipping_weight * dark_weight * (1 - high_key_weight)


def compute_exposure_error_weight(levels: PhotoLevels) -> PerPhoto:
    """Return the limit of the correction's strength, which is 0 unless dim or overexposed."""
    return jnp.maximum(
        compute_ramp(levels.mean, *_DIM_MEAN_RANGE), _compute_overexposure_weight(levels)
    )


def compute_light_weight(levels: PhotoLevels) -> PerPhoto:
    """Return 1 for colored light or lamps far above the mean level, and 0 for dim daylight."""
    peak_stops = jnp.log((jnp.square(levels.peak) + 1e-6) / (levels.mean + 1e-3)) / math.log(2)
    score = jnp.maximum(levels.saturation, _MIN_SATURATION) + _PEAK_STOP_WEIGHT * peak_stops
    spotlight_weight = compute_ramp(levels.subject / (levels.mean + 1e-3), *_SPOTLIGHT_RATIO_RANGE)
    return jnp.maximum(compute_ramp(score, *_LIGHT_SCORE_RANGE), spotlight_weight)


def lift_shadows(fitted: CurveParams, thumbnail: Features, amount: PerPhoto) -> CurveParams:
    """Raise each cell's gain by the fraction `amount` of what takes it to `_SHADOW_TARGET`."""
    gain, toe, shoulder = jnp.unstack(fitted["curves"], axis=1)
    # The geometric mean favors a cell's dark part, so that a subject is lifted up to its edge.
    log_gray = jnp.log(thumbnail.mean(-1, keepdims=True) + 0.004)
    cell_levels = jnp.exp(average_pool(log_gray, gain.shape[1])[..., 0])
    lift = (_compute_gain_to(_SHADOW_TARGET, cell_levels) / gain).clip(1, _MAX_SHADOW_GAIN)
    # Part of the lift is the same in every cell, since a purely local one draws halos.
    max_lift = lift.max((1, 2), keepdims=True)
    lift = max_lift * (lift / max_lift) ** _LOCAL_LIFT_FRACTION
    return fitted | {"curves": jnp.stack([gain * lift ** amount[..., None], toe, shoulder], axis=1)}


def apply_limits(
    fitted: CurveParams, levels: PhotoLevels, shadows: float = 0.0, max_gain: float | None = None
) -> CurveParams:
    """Constrain the network's curve parameters.

    Args:
        fitted: The parameters, after gating. The identity stays the identity.
        levels: The photo's levels.
        shadows: The user's lift of the shadows, which relaxes the limits on them.
        max_gain: The user's limit of the gain, if any.

    Returns:
        The parameters, with four more. Up to `knee` above `color_floor`, chroma is reduced and
        `shadow_offset` is subtracted. `min_gain` is the least ratio of an output to its input.
    """
    gain, toe, shoulder = jnp.unstack(fitted["curves"], axis=1)
    min_gain = 1 - _compute_overexposure_weight(levels)
    gain = jnp.maximum(gain, min_gain[..., None])
    relaxation = 1 + _SHADOWS_RELAXATION * shadows
    gain = jnp.minimum(gain, _compute_gain_limit(levels, relaxation)[..., None])
    if max_gain is not None:
        gain = jnp.minimum(gain, max_gain)
    slope = jnp.maximum((gain * toe).max((1, 2))[:, None], 1)
    min_knee = _MIN_KNEE + _BLANK_KNEE * compute_ramp(levels.contrast, *_BLANK_CONTRAST_RANGE)
    knee = jnp.maximum(_KNEE_FRACTION / relaxation * levels.bright, min_knee)
    # The network's desaturation widens the knee. The amount of desaturation follows from the slope.
    knee *= 1 + fitted["desaturation"]
    black_weight = _compute_black_weight(levels)
    # A negative black point restores shadows that the camera crushed, unless they are black.
    min_black = (1 - black_weight) * jnp.minimum(fitted["black"].mean(1, keepdims=True), 0)
    black = jnp.maximum(fitted["black"], min_black + _compute_tint(levels) * (1 - 1 / slope))

    dark_color = (levels.dark_color - black) * fitted["balance"]
    max_level = (levels.dark + relaxation * _BLACK_LIFT) / slope
    excess = jnp.maximum(dark_color.mean(1, keepdims=True) - max_level, 0)
    # A negative black point raises the quantization floor along with the pixels.
    raised_zero = (-black * fitted["balance"]).max(1, keepdims=True)
    color_floor = _QUANTIZATION_FLOOR + jnp.maximum(raised_zero, 0)
    shadow_weight = compute_shadow_weight(dark_color.max(1, keepdims=True), color_floor, knee)
    return fitted | {
        "curves": jnp.stack([gain, toe, shoulder], axis=1),
        "black": black,
        "desaturation": 1 - 1 / (slope * jnp.maximum(fitted["saturation"], 1)),
        "color_floor": color_floor,
        "knee": knee,
        "shadow_offset": black_weight * excess / jnp.maximum(shadow_weight, 0.3),
        "min_gain": min_gain,
    }


def compute_shadow_weight(peak: Array, color_floor: Array, knee: Array) -> Array:
    """Return 1 where a pixel's largest channel is at `color_floor`, and 0 from `knee` above it."""
    return jnp.square(1 - jnp.clip((peak - color_floor) * (1 / knee), 0, 1))


def _compute_gain_limit(levels: PhotoLevels, relaxation: float) -> PerPhoto:
    """Bound the gain by the contrast, the headroom above the bright level, and the subject."""
    contrast_limit = _BLANK_GAIN + _GAIN_PER_CONTRAST_LEVEL * 255 * levels.contrast
    headroom_limit = _MAX_HEADROOM_FACTOR / (levels.bright + 1e-3)
    subject_limit = _compute_gain_to(_MAX_SUBJECT_LEVEL, levels.subject)
    subject_limit = jnp.maximum(subject_limit, relaxation * _MIN_SUBJECT_LIMIT)
    return jnp.minimum(jnp.minimum(contrast_limit, headroom_limit), subject_limit)


def _compute_gain_to(target: float, level: Array) -> Array:
    """Return the gain at which the curve maps `level` to `target`, without a toe or a shoulder."""
    level = level.clip(0.004, 0.99)
    return target / (1 - target) * (1 - level) / level


def _compute_black_weight(levels: PhotoLevels) -> PerPhoto:
    """Return 1 if the darkest tenth is black, and 0 if it is a surface that is underexposed."""
    bright = levels.bright + 1e-3
    low_key_weight = compute_ramp(levels.mean / bright, *_LOW_KEY_RATIO_RANGE)
    night_weight = low_key_weight * compute_ramp(bright, *_NIGHT_BRIGHT_RANGE)
    night_weight *= compute_ramp(levels.dark / bright, *_NIGHT_BLACK_RATIO_RANGE)
    night_weight = jnp.maximum(night_weight, compute_light_weight(levels))
    black_weight = compute_ramp(levels.dark / bright, *_BLACK_RATIO_RANGE)
    blank_weight = compute_ramp(levels.contrast, *_BLANK_CONTRAST_RANGE)
    return jnp.maximum(jnp.maximum(black_weight, night_weight), blank_weight)


def _compute_tint(levels: PhotoLevels) -> Array:
    """Return the chroma of the darkest tenth, if it is too dark to be the scene's own."""
    tint = levels.dark_color - levels.dark_color.min(1, keepdims=True)
    return tint * compute_ramp(levels.dark, *_TINTED_LEVEL_RANGE)
