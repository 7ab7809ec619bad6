"""GC-ART behind a levels adjustment."""

import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.frontends.base import CurveParams, GlobalCurve
from gcart_jax.frontends.gcart import GCART
from gcart_jax.ops.reductions import compute_channel_range

_EPSILON = 0.01  # Keeps the gain, and the slope at black, finite.


class GCARTLevels(GlobalCurve):
    """Subtracts each channel's minimum, stretches its range, applies `power`, and then GC-ART.

    Only a range below `min_range` is stretched, so an image of ordinary contrast changes little.
    """

    min_range: float
    power: float
    gcart: GCART

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        minimum, maximum = compute_channel_range(values, weights)
        gain = jnp.maximum(self.min_range / jnp.maximum(maximum - minimum, _EPSILON), 1)
        levels = {"black": minimum, "gain": gain}
        return levels | self.gcart.fit(self._apply_levels(levels, values), weights)

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return self.gcart.tone(fitted, self._apply_levels(fitted, values))

    def compute_penalty(self, fitted: CurveParams) -> Float32[Array, ""]:
        return self.gcart.compute_penalty(fitted)

    def operations(self, pixels: int) -> int:
        return 9 * pixels + self.gcart.operations(pixels)

    def _apply_levels(self, fitted: CurveParams, values: Planes) -> Planes:
        stretched = ((values - fitted["black"]) * fitted["gain"]).clip(0, 1)
        return jnp.exp(self.power * jnp.log((stretched + _EPSILON) / (1 + _EPSILON)))
