"""gcart_photo's per-pixel steps: the black point, the shadows' color, and the tone curves."""

import jax.numpy as jnp
from jaxtyping import Array

from gcart_jax.frontends.base import CurveParams
from gcart_jax.frontends.photo_limits import compute_shadow_weight
from gcart_jax.frontends.thumbnails import apply_tone_curve
from gcart_jax.ops.channels import (
    Plane,
    adjust_saturation,
    average_channels,
    blend_channels,
    clip01,
    clip_channels,
)
from gcart_jax.ops.grids import NormalizedCoordinates, interpolate_grids
from gcart_jax.runtime.dispatch import apply_fusion_barrier

_HEADROOM = 0.07  # The fraction of the input that is mixed in, so that highlights do not clip.
_HIGHLIGHT_RANGE = 0.2, 0.8  # Hue preservation ramps up over this range of a pixel's maximum.
_MAX_HUE_PRESERVATION = 0.7
_DESATURATION_LEVEL = 0.12  # Outputs below about this level may be desaturated.


def apply_curves(
    fitted: CurveParams, channels: list[Plane], coordinates: NormalizedCoordinates
) -> list[Plane]:
    """Correct RGB planes at `coordinates`, with parameters that may come from `apply_limits`."""
    grids = list(jnp.unstack(fitted["curves"], axis=1))
    gain, toe, shoulder = interpolate_grids(grids, coordinates)
    if "knee" in fitted:
        channels = _adjust_limited_shadows(fitted, channels)
        gains = [gain] * 3
    else:
        channels = _adjust_shadows(fitted, channels, gain * toe)
        gains = [gain * balance for balance in _get_components(fitted["balance"])]

    # Per-channel curves desaturate a sky that they brighten, and tint one that they darken. So
    # highlights are partly multiplied by one gain for all channels, which preserves their hue.
    low, high = _HIGHLIGHT_RANGE
    peak = _compute_peak(channels)
    hue_weight = _MAX_HUE_PRESERVATION * clip01((peak - low) / (high - low))
    curve_weight = (1 - _HEADROOM) * (1 - hue_weight)
    peak_gain = apply_tone_curve(peak, gain, toe, shoulder) / jnp.maximum(peak, low)
    input_weight = _HEADROOM + (1 - _HEADROOM) * hue_weight * peak_gain
    curved = [
        apply_tone_curve(channel, channel_gain, toe, shoulder)
        for channel, channel_gain in zip(channels, gains, strict=True)
    ]
    return blend_channels(curve_weight, curved, input_weight, channels)


def _adjust_shadows(fitted: CurveParams, channels: list[Plane], slope: Plane) -> list[Plane]:
    """Subtract the black point, and desaturate the pixels that stay dark at this `slope`."""
    channels = _subtract_black(channels, fitted["black"], 1.0)
    gray = average_channels(channels)
    shadow_weight = jnp.square(1 - clip01(slope * gray / (2 * _DESATURATION_LEVEL)))
    return adjust_saturation(channels, gray, _compute_saturation(fitted, shadow_weight))


def _adjust_limited_shadows(fitted: CurveParams, channels: list[Plane]) -> list[Plane]:
    """Subtract the black point, and desaturate and lower the pixels below the knee."""
    # The white balance precedes the desaturation, so that it cannot tint black.
    channels = _subtract_black(channels, fitted["black"], fitted["balance"])
    gray = average_channels(channels)
    color_floor, knee = (fitted[key][..., None] for key in ("color_floor", "knee"))
    shadow_weight = compute_shadow_weight(_compute_peak(channels), color_floor, knee)
    saturation = apply_fusion_barrier(_compute_saturation(fitted, shadow_weight))
    offset = fitted["shadow_offset"][..., None] * shadow_weight
    neutral = apply_fusion_barrier(gray * (1 - saturation) - offset)
    return clip_channels([saturation * channel + neutral for channel in channels])


def _subtract_black(channels: list[Plane], black: Array, white: Array | float) -> list[Plane]:
    """Map each channel linearly, so that `black` becomes 0 and 1 becomes `white`."""
    levels = zip(_get_components(black), _get_components(white / (1 - black)), strict=True)
    return [
        (channel - offset) * scale
        for channel, (offset, scale) in zip(channels, levels, strict=True)
    ]


def _compute_saturation(fitted: CurveParams, shadow_weight: Plane) -> Plane:
    return fitted["saturation"][..., None] * (1 - fitted["desaturation"][..., None] * shadow_weight)


def _compute_peak(channels: list[Plane]) -> Plane:
    return jnp.maximum(jnp.maximum(channels[0], channels[1]), channels[2])


def _get_components(values: Array) -> tuple[Array, ...]:
    """Split (batch, 3) `values` into three arrays that broadcast against a plane."""
    return tuple(jnp.unstack(values[..., None, None], axis=1))
