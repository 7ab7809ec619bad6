"""The base class of front-end configs, GC-ART's config, and the registry of all kinds.

Each `build` imports its module when it is called, so that `--help` does not import JAX.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from gcart_jax.config.conditions import (
    PENALTY_APPLIES,
    or_transferred,
    when_enabled,
    when_equal,
)
from gcart_jax.config.registry import Registry
from gcart_jax.config.settings import ComponentConfig, setting

if TYPE_CHECKING:
    import flax.linen as nn

    from gcart_jax.frontends.base import Frontend
    from gcart_jax.frontends.gcart_curve import Curve

_CURVE_PENALTY_APPLIES = (*PENALTY_APPLIES, when_equal("frontend.curve", "rational", "polynomial"))


@dataclass(frozen=True)
class FrontendConfig(ComponentConfig):
    """Base class of the config that `frontend.kind` selects. Subclasses set `kind` and `build`."""

    objective: ClassVar[str] = "zero_dce"
    """The default of `train.objective` when the front-end is trained as an enhancer."""
    initialization_keys: ClassVar[tuple[str, ...]] = ()
    """Fields that only affect the initial weights, and so are irrelevant to trained weights."""

    @property
    def has_parameters(self) -> bool:
        """Whether the module has parameters to train. A subclass may set a class attribute."""
        return True

    def build(self) -> "Frontend":
        """Return the front-end's Flax module: a `Frontend` or a `GlobalCurve`."""
        raise NotImplementedError


@dataclass(frozen=True)
class GCARTConfig(FrontendConfig):
    kind = "gcart"

    bins: int = setting(16, "Number of histogram bins, K.", at_least=2, at_most=1024)
    bandwidth: float = setting(
        0.01,
        "Bandwidth of each bin's Gaussian kernel, gamma.",
        above=0,
        used_if=[when_equal("frontend.histogram", "soft")],
    )
    hidden_width: int = setting(32, "Hidden units of the hypernetwork.", at_least=1, at_most=65536)
    initial_bias: tuple[float, float, float] = setting(
        (0.0, -5.0, -5.0),
        "Initial curve coefficients a, d and e. The last two are the values before softplus.",
        used_if=[when_equal("frontend.curve", "rational")],
    )
    penalty_weight: float = setting(
        10.0,
        "Weight of the monotonicity penalty, lambda.",
        at_least=0,
        used_if=[*map(or_transferred, _CURVE_PENALTY_APPLIES)],
    )
    penalty_points: int = setting(
        32,
        "Number of grid points of the monotonicity penalty, M.",
        at_least=2,
        at_most=65536,
        used_if=[
            *map(or_transferred, (*_CURVE_PENALTY_APPLIES, when_enabled("frontend.penalty_weight")))
        ],
    )
    histogram: Literal["soft", "hard"] = setting(
        "soft", "Histogram type: soft (Gaussian kernels) or hard (plain bin counts)."
    )
    curve: Literal["rational", "polynomial", "lut"] = setting(
        "rational",
        "Tone curve: rational, polynomial (a quartic) or lut (piecewise linear, nine knots).",
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.gcart import GCART, Hypernetwork
        from gcart_jax.frontends.gcart_curve import MonotonicityPenalty

        curve = self._build_curve()
        hypernetwork = Hypernetwork(self.hidden_width, curve.initial_output)
        penalty = MonotonicityPenalty(self.penalty_weight, self.penalty_points)
        return GCART(self._build_histogram(), hypernetwork, curve, penalty)

    def _build_histogram(self) -> "nn.Module":
        if self.histogram == "soft":
            from gcart_jax.frontends.gcart import SoftHistogram

            return SoftHistogram(self.bins, self.bandwidth)
        from gcart_jax.frontends.gcart_ablations import HardHistogram

        return HardHistogram(self.bins)

    def _build_curve(self) -> "Curve":
        if self.curve == "rational":
            from gcart_jax.frontends.gcart_curve import RationalCurve

            return RationalCurve(self.initial_bias)
        from gcart_jax.frontends.gcart_ablations import KnotCurve, PolynomialCurve

        return PolynomialCurve() if self.curve == "polynomial" else KnotCurve()


FRONTENDS: Registry[type[FrontendConfig]] = Registry(
    "frontend.kind",
    {
        "baseline": "classifier_frontends:IdentityConfig",
        "gcart": GCARTConfig,
        "gcart_levels": "classifier_frontends:GCARTLevelsConfig",
        "gcart_plus": "classifier_frontends:GCARTPlusConfig",
        "standardise": "classifier_frontends:StandardiseConfig",
        "auto_levels": "classifier_frontends:AutoLevelsConfig",
        "mini_zero_dce": "classifier_frontends:MiniZeroDCEConfig",
        "he": "classifier_frontends:HEConfig",
        "soft_he": "classifier_frontends:SoftHEConfig",
        "clahe": "classifier_frontends:CLAHEConfig",
        "gamma": "classifier_frontends:GammaConfig",
        "cone": "photo_frontends:CONEConfig",
        "zero_dce": "photo_frontends:ZeroDCEConfig",
        "lantern": "photo_frontends:LanternConfig",
        "gcart_photo": "photo_frontends:GCARTPhotoConfig",
        "guard": "photo_frontends:GuardConfig",
    },
)
