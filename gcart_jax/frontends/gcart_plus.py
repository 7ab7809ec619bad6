"""GC-ART+: GC-ART on standardized values, with a curve that is monotonic by construction."""

import jax
import jax.numpy as jnp

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.frontends.base import CurveParams, GlobalCurve
from gcart_jax.frontends.classical import Standardization
from gcart_jax.frontends.gcart import Hypernetwork
from gcart_jax.frontends.gcart_ablations import HardHistogram

COEFFICIENT_COUNT = 4
# z = 0 is a bin edge. Without this offset, rounding error would choose a flat image's bin.
_TIE_BREAK_OFFSET = 1e-5


class GCARTPlus(GlobalCurve):
    """Standardizes each channel to z, and predicts a curve of z from the histograms of z.

    If `hypernetwork` is None, the curve is fixed at a hypernetwork's initial one.
    """

    standardization: Standardization
    histogram: HardHistogram
    hypernetwork: Hypernetwork | None

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        fitted = self.standardization.fit(values, weights)
        if self.hypernetwork is None:
            raw_params = jnp.zeros((values.shape[0], 3, COEFFICIENT_COUNT))
            return fitted | {"coefficients": _compute_coefficients(raw_params)}
        shifted = fitted | {"mean": fitted["mean"] - _TIE_BREAK_OFFSET}
        histogram = self.histogram(self.standardization.tone(shifted, values), weights)
        mean_histogram = jnp.broadcast_to(histogram.mean(1, keepdims=True), histogram.shape)
        raw_params = self.hypernetwork(jnp.concatenate([histogram, mean_histogram], axis=-1))
        return fitted | {"histogram": histogram, "coefficients": _compute_coefficients(raw_params)}

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        shift, gain, toe, shoulder = jnp.split(fitted["coefficients"], COEFFICIENT_COUNT, axis=-1)
        z = self.standardization.compute_z_scores(fitted, values)
        t = _algebraic_sigmoid(gain * (z - shift))
        return rational_quadratic(t, 1 - t, toe, shoulder)

    def operations(self, pixels: int) -> int:
        fit_cost = 0 if self.hypernetwork is None else 4 + self.histogram.operations_per_pixel
        return self.standardization.operations(pixels) + (fit_cost + 17) * pixels


def rational_quadratic(
    t: jax.Array, complement: jax.Array | float, toe: jax.Array, shoulder: jax.Array
) -> jax.Array:
    """Evaluate Gregory and Delbourgo's (1982) monotonic curve at t / (t + complement).

    `toe` is its slope at 0, and `shoulder` its slope at 1.
    """
    lower_term = t * (t + toe * complement)
    upper_term = complement * (complement + shoulder * t)
    return lower_term / (lower_term + upper_term)


def _compute_coefficients(raw_params: jax.Array) -> jax.Array:
    """Bound the network's output to a shift within ±1, and three factors within e^±1.5."""
    bounded = jnp.tanh(raw_params)
    return jnp.concatenate([bounded[..., :1], jnp.exp(1.5 * bounded[..., 1:])], axis=-1)


def _algebraic_sigmoid(z: Planes) -> Planes:
    """Map the reals to (0, 1), almost linearly within two standard deviations."""
    return 0.5 + 0.5 * z * jax.lax.rsqrt(z * z + 9)
