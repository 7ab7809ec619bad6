"""Global curves without parameters: identity, gamma, normalizations and histogram equalization."""

import jax.numpy as jnp
from jaxtyping import Array, Int

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.frontends.base import CurveParams, GlobalCurve
from gcart_jax.frontends.gcart import SoftHistogram
from gcart_jax.ops.bins import count_bins, sum_weights, to_bin_index
from gcart_jax.ops.lookup import cumulative_sum, interpolate_knots, look_up
from gcart_jax.ops.reductions import compute_channel_means, compute_channel_range


class Identity(GlobalCurve):
    """Returns images unchanged."""

    is_adaptive = False

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return values


class Gamma(GlobalCurve):
    """max(x, 1e-6)^(1/gamma). The lower bound keeps the slope finite at black."""

    gamma: float
    is_adaptive = False

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        # On a CPU, XLA vectorizes exp and log but not power.
        return jnp.exp(jnp.log(jnp.maximum(values, 1e-6)) / self.gamma)

    def operations(self, pixels: int) -> int:
        return 2 * pixels


class Standardization(GlobalCurve):
    """1/2 + z/6, where z = (x - mean) / √(variance + floor²) for each channel.

    `floor` limits the gain, so that a flat image stays flat. The output is not clipped.
    """

    floor: float

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        mean = compute_channel_means(values, weights)
        variance = compute_channel_means(jnp.square(values - mean), weights)
        return {"mean": mean, "gain": 1 / jnp.sqrt(variance + self.floor**2)}

    def compute_z_scores(self, fitted: CurveParams, values: Planes) -> Planes:
        return (values - fitted["mean"]) * fitted["gain"]

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return 0.5 + self.compute_z_scores(fitted, values) / 6

    def operations(self, pixels: int) -> int:
        return 6 * pixels


class AutoLevels(GlobalCurve):
    """Maps each channel's minimum and maximum to 0 and 1. The gain is at most 1 / `floor`."""

    floor: float

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        minimum, maximum = compute_channel_range(values, weights)
        gain = 1 / jnp.maximum(maximum - minimum, self.floor)
        return {"middle": (minimum + maximum) / 2, "gain": gain}

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return 0.5 + (values - fitted["middle"]) * fitted["gain"]

    def operations(self, pixels: int) -> int:
        return 5 * pixels


class HistogramEqualization(GlobalCurve):
    """Maps x to the fraction of the channel's pixels at or below the level floor(255x)."""

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        counts = count_bins(_to_8_bit_level(values), 256, weights)
        total = values.shape[2] if weights is None else sum_weights(counts)
        return {"curve": cumulative_sum(counts / total)}

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return look_up(fitted["curve"], _to_8_bit_level(values))

    def operations(self, pixels: int) -> int:
        return 6 * pixels + 256


class SoftHistogramEqualization(GlobalCurve):
    """Differentiable histogram equalization, which GC-ART's section 3.4 mentions but does not test.

    At each bin center, the curve is the normalized soft histogram's mass below that bin plus half
    of the bin's mass. It is linear between centers.
    """

    histogram: SoftHistogram

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        histogram = self.histogram(values, weights)
        fractions = histogram / jnp.maximum(histogram.sum(-1, keepdims=True), 1e-6)
        return {"histogram": histogram, "curve": cumulative_sum(fractions) - fractions / 2}

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return interpolate_knots(fitted["curve"], values)

    def operations(self, pixels: int) -> int:
        return (self.histogram.operations_per_pixel + 6) * pixels + self.histogram.bins


def _to_8_bit_level(values: Planes) -> Int[Array, "#batch #3 points"]:
    # The offset is needed because 255 * (v / 255) can be slightly below v in float32.
    return to_bin_index(jnp.floor(255 * values + 2**-12), 256)
