"""CONE: SCI's illumination estimator, then a comparametric equation.

An equation gives the value that a camera which recorded x would record at 1/t times the exposure.
These are Table 1 of CONE, with the initial values of LECARM (Ren et al., 2019). Powers are computed
in log space, where a large ratio cannot overflow.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from gcart_jax.arrays import Images, Mask, PlanarFeatures, ValidMask, check_float_images
from gcart_jax.frontends.base import Enhanced
from gcart_jax.frontends.local_correction import LocalCorrection, Statistics
from gcart_jax.models.planar import NormalizedReLU, PlanarConv
from gcart_jax.ops.normalization import compute_moments

_BLACK_THRESHOLD = 1e-6  # Less than one 16-bit level.
_MIN_B = 0.01  # Preferred is undefined for b < 0, and Sigmoid for b < -1.
_MIN_ILLUMINATION = 1e-4


class Equation(NamedTuple):
    """A comparametric equation."""

    apply: Callable[..., Array]
    """Takes x, t, and then the parameters."""
    initial_params: tuple[float, ...]
    operations_per_pixel: int


def division(x: Array, t: Array) -> Array:
    """x / t, which is SCI without an equation."""
    return x / t


def beta_gamma(x: Array, t: Array, a: ArrayLike, b: ArrayLike) -> Array:
    """exp(b(1 - kᵃ)) · x^(kᵃ), with k = 1/t."""
    power = jnp.exp(-jnp.log(t) * a)
    return _apply_in_log_space(x, lambda log_x: b * (1 - power) + power * log_x)


def preferred(x: Array, t: Array, a: ArrayLike, b: ArrayLike) -> Array:
    """k^(ab) x / (1 + (kᵃ - 1) x^(1/b))ᵇ, which is x / (tᵃ + (1 - tᵃ) x^(1/b))ᵇ."""
    b = jnp.maximum(b, _MIN_B)
    t_to_a = jnp.exp(a * jnp.log(t))

    def compute_log_y(log_x: Array) -> Array:
        denominator = t_to_a + (1 - t_to_a) * jnp.exp(log_x / b)
        return log_x - b * jnp.log(jnp.maximum(denominator, 1e-30))

    return _apply_in_log_space(x, compute_log_y)


def sigmoid(x: Array, t: Array, a: ArrayLike, b: ArrayLike) -> Array:
    """(1 + b) kᵃ x / ((kᵃ - 1) x + 1 + b), with k = 1/t."""
    white = 1 + jnp.maximum(b, _MIN_B)
    t_to_a = jnp.exp(a * jnp.log(t))
    return white * x / (x + t_to_a * (white - x))


def _apply_in_log_space(x: Array, compute_log_y: Callable[[Array], Array]) -> Array:
    """Map black to 0 with a finite gradient. A lower bound on x alone could map it to white."""
    log_y = compute_log_y(jnp.log(x.clip(_BLACK_THRESHOLD)))
    return jnp.where(x > _BLACK_THRESHOLD, jnp.exp(jnp.minimum(log_y, 1)), 0)


EQUATIONS = {
    "none": Equation(division, (), 1),
    "beta_gamma": Equation(beta_gamma, (-0.3293, 1.1258), 9),
    "preferred": Equation(preferred, (4.35, 0.14), 13),
    "sigmoid": Equation(sigmoid, (0.9, 0.6), 8),
}


class CONE(LocalCorrection):
    """t = clip(x + network(x), 1e-4, 1), and the output is the equation of x and t.

    The papers train at batch size 1, where BatchNorm uses per-image statistics. This uses them at
    inference too, so each block's statistics take one pass over the image.
    """

    equation: str
    learn_equation: bool
    block_count: int
    initial_bias: tuple[float, float]
    initial_gain: float

    @property
    def halo(self) -> int:  # type: ignore[override]
        return self.block_count + 2

    @property
    def pass_count(self) -> int:  # type: ignore[override]
        return self.block_count

    def setup(self) -> None:
        self.first = PlanarConv(3, self.initial_bias[0], self.initial_gain)
        self.last = PlanarConv(3, self.initial_bias[1])
        self.middle = [PlanarConv(3) for _ in range(self.block_count)]
        self.norms = [NormalizedReLU() for _ in range(self.block_count)]
        initial_params = jnp.array(EQUATIONS[self.equation].initial_params, jnp.float32)
        if self.learn_equation and len(initial_params) > 0:
            self.response = self.param("response", lambda _: initial_params)
        else:
            self.response = initial_params

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        check_float_images(images)
        valid_mask = jnp.ones_like(images[..., 0]) if mask is None else mask.astype(jnp.float32)
        return self.correct((), images, valid_mask)

    def measure(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> list[Array]:
        block_count = len(statistics)
        features = self._extract_features(statistics, images, valid_mask, block_count)
        channels = jnp.unstack(self.middle[block_count](features), axis=1)
        return [*channels, *map(jnp.square, channels)]

    def correct(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> Enhanced:
        features = self._extract_features(statistics, images, valid_mask, self.block_count)
        planes = jnp.moveaxis(images, -1, 1)
        illumination = (planes + nn.sigmoid(self.last(features))).clip(_MIN_ILLUMINATION, 1)
        exposed = EQUATIONS[self.equation].apply(planes.clip(0, 1), illumination, *self.response)
        intermediates = {"illumination": jnp.moveaxis(illumination, 1, -1)}
        return Enhanced(jnp.moveaxis(exposed.clip(0, 1), 1, -1), jnp.zeros(()), intermediates)

    def operations(self, pixels: int) -> int:
        equation_cost = EQUATIONS[self.equation].operations_per_pixel
        return (7 + 7 * self.block_count + equation_cost) * pixels

    def _extract_features(
        self, statistics: Statistics, images: Images, valid_mask: ValidMask, block_count: int
    ) -> PlanarFeatures:
        """Run the first `block_count` blocks. Without `statistics`, `images` are whole photos."""
        mask = valid_mask[:, None]
        features = nn.relu(self.first(jnp.moveaxis(images, -1, 1) * mask)) * mask
        for index in range(block_count):
            residual = self.middle[index](features)
            moments = statistics[index] if statistics else compute_moments(residual, mask)
            features += self.norms[index](residual, moments, mask)
        return features
