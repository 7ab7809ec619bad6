"""The histogram and curves that replace GC-ART's in the paper's ablations."""

import flax.linen as nn
import jax.numpy as jnp

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.frontends.gcart import Histogram
from gcart_jax.frontends.gcart_curve import Coefficients, Curve, RawParams
from gcart_jax.ops.bins import to_bin_index
from gcart_jax.ops.lookup import interpolate_knots
from gcart_jax.ops.reductions import compute_bin_fractions


class HardHistogram(nn.Module):
    """The fraction of pixels nearest to each bin center. No gradient flows to the image."""

    bins: int
    operations_per_pixel = 3

    def __call__(self, values: Planes, weights: PixelCounts | None = None) -> Histogram:
        indices = to_bin_index(jnp.round(values * (self.bins - 1)), self.bins)
        return compute_bin_fractions(indices, self.bins, weights)


class PolynomialCurve(Curve):
    """f(x) = c₁x + c₂x² + c₃x³ + c₄x⁴, where c₁ makes the four sum to 1."""

    initial_output: tuple[float, ...] = (0.0,) * 3
    operations_per_pixel = 7

    def compute_coefficients(self, raw_params: RawParams) -> Coefficients:
        return jnp.concatenate([1 - raw_params.sum(-1, keepdims=True), raw_params], axis=-1)

    def __call__(self, coefficients: Coefficients, x: Planes) -> Planes:
        c1, c2, c3, c4 = jnp.split(coefficients, 4, axis=-1)
        return (((c4 * x + c3) * x + c2) * x + c1) * x


class KnotCurve(Curve):
    """A strictly increasing, piecewise linear curve through nine evenly spaced knots."""

    initial_output: tuple[float, ...] = (0.0,) * 8
    operations_per_pixel = 6

    def compute_coefficients(self, raw_params: RawParams) -> Coefficients:
        """Convert the increments between knots, before softplus, to the knots' heights."""
        heights = jnp.cumsum(nn.softplus(raw_params) + 0.001, axis=-1)
        return jnp.pad(heights / heights[..., -1:], ((0, 0), (0, 0), (1, 0)))

    def __call__(self, coefficients: Coefficients, x: Planes) -> Planes:
        return interpolate_knots(coefficients, x)
