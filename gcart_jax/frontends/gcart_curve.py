"""GC-ART's rational tone curve, and the penalty that keeps it monotonic."""

from collections.abc import Callable
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import Planes

RawParams = Float32[Array, "batch 3 raw_params"]
Coefficients = Float32[Array, "batch 3 coefficients"]


class Curve(nn.Module):
    """Converts a hypernetwork's output to coefficients, and evaluates the curves they define."""

    initial_output: tuple[float, ...]
    """A hypernetwork output whose curve is approximately the identity."""
    operations_per_pixel: ClassVar[int]

    def compute_coefficients(self, raw_params: RawParams) -> Coefficients:
        raise NotImplementedError

    def __call__(self, coefficients: Coefficients, x: Planes) -> Planes:
        raise NotImplementedError


class RationalCurve(Curve):
    """f(x) = (ax² + bx) / (dx² + ex + 1) (eq. 2).

    It has no pole on [0, 1], but may decrease or leave that range.
    """

    operations_per_pixel = 7

    def compute_coefficients(self, raw_params: RawParams) -> Coefficients:
        """Convert (a, d̃, ẽ) to (a, b, d, e), where b makes f(1) = 1 (eq. 3)."""
        a = raw_params[..., 0]
        d = nn.softplus(raw_params[..., 1])
        e = nn.softplus(raw_params[..., 2])
        return jnp.stack([a, d + e + 1 - a, d, e], axis=-1)

    def __call__(self, coefficients: Coefficients, x: Planes) -> Planes:
        a, b, d, e = jnp.split(coefficients, 4, axis=-1)
        return (a * x + b) * x / ((d * x + e) * x + 1)


class MonotonicityPenalty(nn.Module):
    """weight · mean of max(0, f(tⱼ) - f(tⱼ₊₁)) on a uniform grid over [0, 1] (eq. 5)."""

    weight: float
    point_count: int

    def __call__(self, apply_curves: Callable[[Array], Array]) -> Float32[Array, ""]:
        grid = jnp.linspace(0, 1, self.point_count, dtype=jnp.float32).reshape(1, 1, -1)
        return self.weight * nn.relu(-jnp.diff(apply_curves(grid))).mean()
