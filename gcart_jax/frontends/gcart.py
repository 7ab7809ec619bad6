"""GC-ART, Global Curve Adaptive Rational Tone-mapping: histogram, hypernetwork and curve."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import PixelCounts, Planes
from gcart_jax.frontends.base import CurveParams, GlobalCurve
from gcart_jax.frontends.gcart_curve import Curve, MonotonicityPenalty
from gcart_jax.models.layers import make_uniform_initializers
from gcart_jax.ops.soft_histogram import compute_soft_histogram
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

Histogram = Float32[Array, "batch 3 bins"]


class SoftHistogram(nn.Module):
    """hᵢ = mean over pixels of exp(-(x - cᵢ)² / bandwidth), for each channel (eq. 1).

    The centers cᵢ are evenly spaced on [0, 1]. The bins are not normalized to sum to 1.
    """

    bins: int
    bandwidth: float

    @property
    def operations_per_pixel(self) -> int:
        return 5 * self.bins

    def __call__(self, values: Planes, weights: PixelCounts | None = None) -> Histogram:
        return compute_soft_histogram(values, np.linspace(0, 1, self.bins), self.bandwidth, weights)


class Hypernetwork(nn.Module):
    """A two-layer ReLU network from a histogram to a curve's parameters (section 3.2).

    The last kernel is initialized to zero, so every input initially gives `initial_output`.
    """

    width: int
    initial_output: tuple[float, ...]

    @nn.compact
    def __call__(self, histogram: Float32[Array, "*rows bins"]) -> Float32[Array, "*rows outputs"]:
        hidden = nn.Dense(
            self.width,
            precision=HIGHEST_PRECISION,
            name="hidden",
            **make_uniform_initializers(histogram.shape[-1]),
        )
        output = nn.Dense(
            len(self.initial_output),
            precision=HIGHEST_PRECISION,
            kernel_init=nn.initializers.zeros,
            bias_init=nn.initializers.constant(jnp.array(self.initial_output)),
            name="output",
        )
        return output(nn.relu(hidden(histogram)))


class GCART(GlobalCurve):
    """Predicts a curve from each channel's histogram, and applies it to every pixel (section 3).

    The channels share one hypernetwork. The output is not clipped. `GCARTConfig().build()`
    assembles the paper's model.
    """

    histogram: nn.Module
    """A `SoftHistogram`, or the ablations' `HardHistogram`."""
    hypernetwork: Hypernetwork
    curve: Curve
    penalty: MonotonicityPenalty

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        histogram = self.histogram(values, weights)
        coefficients = self.curve.compute_coefficients(self.hypernetwork(histogram))
        return {"histogram": histogram, "coefficients": coefficients}

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        return self.curve(fitted["coefficients"], values)

    def compute_penalty(self, fitted: CurveParams) -> Float32[Array, ""]:
        return self.penalty(partial(self.tone, fitted))

    def operations(self, pixels: int) -> int:
        return (self.histogram.operations_per_pixel + self.curve.operations_per_pixel) * pixels
