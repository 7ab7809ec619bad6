"""Configs of the front-ends that GC-ART is compared with: the baselines and its own variants."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from gcart_jax.config.conditions import (
    when_enabled,
)
from gcart_jax.config.frontends import FrontendConfig, GCARTConfig
from gcart_jax.config.settings import setting

if TYPE_CHECKING:
    from gcart_jax.frontends.base import Frontend


@dataclass(frozen=True)
class IdentityConfig(FrontendConfig):
    kind = "baseline"
    has_parameters = False

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import Identity

        return Identity()


@dataclass(frozen=True)
class GCARTLevelsConfig(GCARTConfig):
    kind = "gcart_levels"

    least_range: float = setting(
        0.5,
        "A channel whose range is below this value is stretched to it, before GC-ART.",
        above=0,
        at_most=1,
    )
    power: float = setting(
        0.75, "Exponent applied to the stretched values, before GC-ART.", above=0
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.gcart import GCART
        from gcart_jax.frontends.gcart_levels import GCARTLevels

        gcart = cast(GCART, super().build())
        return GCARTLevels(self.least_range, self.power, gcart)


@dataclass(frozen=True)
class GCARTPlusConfig(FrontendConfig):
    kind = "gcart_plus"

    floor: float = setting(
        0.002,
        "Added in quadrature to each channel's standard deviation, which limits the gain.",
        at_least=1e-6,
    )
    bins: int = setting(
        16,
        "Number of histogram bins.",
        at_least=2,
        at_most=1024,
        used_if=[when_enabled("frontend.hidden_width")],
    )
    hidden_width: int = setting(
        32,
        "Hidden units of the hypernetwork; 0 leaves only the fixed normalization.",
        at_least=0,
        at_most=65536,
    )

    @property
    def has_parameters(self) -> bool:
        return self.hidden_width > 0

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import Standardization
        from gcart_jax.frontends.gcart import Hypernetwork
        from gcart_jax.frontends.gcart_ablations import HardHistogram
        from gcart_jax.frontends.gcart_plus import COEFFICIENT_COUNT, GCARTPlus

        initial_bias = (0.0,) * COEFFICIENT_COUNT
        return GCARTPlus(
            Standardization(self.floor),
            HardHistogram(self.bins),
            Hypernetwork(self.hidden_width, initial_bias) if self.hidden_width else None,
        )


@dataclass(frozen=True)
class StandardiseConfig(FrontendConfig):
    kind = "standardise"
    has_parameters = False

    floor: float = setting(
        0.002,
        "Added in quadrature to each channel's standard deviation, which limits the gain.",
        at_least=1e-6,
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import Standardization

        return Standardization(self.floor)


@dataclass(frozen=True)
class AutoLevelsConfig(FrontendConfig):
    kind = "auto_levels"
    has_parameters = False

    floor: float = setting(
        0.01,
        "Lower bound on the range that is stretched to [0, 1], which limits the gain.",
        at_least=1e-6,
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import AutoLevels

        return AutoLevels(self.floor)


@dataclass(frozen=True)
class MiniZeroDCEConfig(FrontendConfig):
    kind = "mini_zero_dce"

    width: int = setting(32, "Channels of the two hidden layers.", at_least=1, at_most=1024)
    iterations: int = setting(
        3, "Number of times that the curve is applied.", at_least=1, at_most=100
    )
    separable: bool = setting(
        False, "Whether to use depthwise and 1x1 convolutions, as in Zero-DCE++."
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.zero_dce import MiniZeroDCE

        return MiniZeroDCE(self.width, self.iterations, self.separable)


@dataclass(frozen=True)
class HEConfig(FrontendConfig):
    kind = "he"
    has_parameters = False

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import HistogramEqualization

        return HistogramEqualization()


@dataclass(frozen=True)
class SoftHEConfig(FrontendConfig):
    kind = "soft_he"
    has_parameters = False

    bins: int = setting(64, "Number of histogram bins.", at_least=2, at_most=1024)
    bandwidth: float = setting(2.5e-4, "Bandwidth of each bin's Gaussian kernel.", above=0)

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import SoftHistogramEqualization
        from gcart_jax.frontends.gcart import SoftHistogram

        return SoftHistogramEqualization(SoftHistogram(self.bins, self.bandwidth))


@dataclass(frozen=True)
class CLAHEConfig(FrontendConfig):
    kind = "clahe"
    has_parameters = False

    clip_limit: float = setting(
        2.0,
        "Maximum count of a histogram level, as a multiple of the mean count.",
        above=0,
        at_most=256,
    )
    tiles: tuple[int, int] = setting(
        (8, 8),
        "Number of tile rows and columns. OpenCV lists the columns first.",
        at_least=1,
        at_most=64,
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.clahe import CLAHE

        return CLAHE(self.clip_limit, self.tiles)


@dataclass(frozen=True)
class GammaConfig(FrontendConfig):
    kind = "gamma"
    has_parameters = False

    gamma: float = setting(2.2, "Each value is raised to the power 1 / gamma.", above=0)

    def build(self) -> "Frontend":
        from gcart_jax.frontends.classical import Gamma

        return Gamma(self.gamma)
