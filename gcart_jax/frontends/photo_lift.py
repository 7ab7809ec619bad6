"""The limit on gcart_photo's lift of a scene that already has its own light, such as lamps.

Such a photo is usually dark on purpose. It gets the least correction that makes it legible, which
is found by correcting a thumbnail and measuring the result.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gcart_jax.arrays import Features
from gcart_jax.frontends.base import CurveParams
from gcart_jax.frontends.photo_curves import apply_curves
from gcart_jax.frontends.photo_levels import PerPhoto, PhotoLevels, compute_ramp, measure_quantiles
from gcart_jax.frontends.photo_limits import compute_light_weight
from gcart_jax.ops.channels import Plane, average_channels

_LEGIBLE_LIFT = 1.7  # A lit scene's mean level may rise by this factor.
_LEGIBLE_HIGHLIGHT = 0.58  # It may rise further until the highlights reach this level.
_MAX_LIFT = 5.0  # It never rises by more than this factor.
# `_LEGIBLE_LIFT` fades in over this range of subject / bright. Above it, as in a photo of the moon,
# all the light is at one level, so the mean could only be raised by washing the subject out.
_ISOLATED_RATIO_RANGE = 0.85, 0.72
_DARK_MEAN_RANGE = 0.18, 0.14  # Any lift fades in over this range of the mean level.


def compute_strength_limit(
    fitted: CurveParams, levels: PhotoLevels, thumbnail: Features
) -> PerPhoto:
    """Return the fraction of the correction `fitted` that the photo may receive."""
    channels = list(jnp.unstack(thumbnail, axis=-1))
    size = thumbnail.shape[1]
    positions = jnp.asarray(np.arange(0.5, size, dtype=np.float32) / size)
    gray = average_channels(channels)
    corrected_gray = average_channels(apply_curves(fitted, channels, (positions, positions)))

    # The logarithm of the lift and the logit of a level are about linear in the strength.
    mean = _compute_mean(gray)
    log_lift = jnp.maximum(jnp.log(_compute_mean(corrected_gray) / mean), 0.01)
    highlight = _measure_highlight_logit(gray)
    highlight_lift = _measure_highlight_logit(corrected_gray) - highlight
    surroundings_weight = compute_ramp(
        levels.subject / (levels.bright + 1e-3), *_ISOLATED_RATIO_RANGE
    )
    legible_strength = jnp.maximum(
        surroundings_weight * jnp.log(_LEGIBLE_LIFT) / log_lift,
        (_compute_logit(_LEGIBLE_HIGHLIGHT) - highlight) / jnp.maximum(highlight_lift, 0.01),
    )
    legible_strength = jnp.minimum(legible_strength, jnp.log(_MAX_LIFT) / log_lift)
    limit = compute_ramp(mean, *_DARK_MEAN_RANGE) * jnp.minimum(legible_strength, 1)
    return 1 - compute_light_weight(levels) * (1 - limit)


def _measure_highlight_logit(gray: Plane) -> PerPhoto:
    return _compute_logit(measure_quantiles(gray, 0.97, 0.99).clip(0.004, 0.99))


def _compute_logit(level: Array | float) -> Array:
    return jnp.log(level / (1 - level))


def _compute_mean(plane: Plane) -> PerPhoto:
    return plane.mean((1, 2))[:, None] + 1e-4
