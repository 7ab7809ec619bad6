"""Configs of the front-ends that are trained alone, on photos, with `task: enhance`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from gcart_jax.config.conditions import (
    PENALTY_APPLIES,
    Condition,
    or_transferred,
    when_enabled,
    when_equal,
    when_objective,
)
from gcart_jax.config.frontends import FrontendConfig
from gcart_jax.config.settings import setting

if TYPE_CHECKING:
    from gcart_jax.frontends.base import Frontend

_CONE = when_objective("cone")
_HAS_EQUATION = when_equal("frontend.equation", "beta_gamma", "preferred", "sigmoid")
_EQUATION_TRAINS = (_CONE, _HAS_EQUATION, when_enabled("frontend.learn_equation"))
_NOT_TRANSFERRED = Condition(
    "transfer.frontend, which sets the initial weights, is null",
    lambda config: config.transfer.frontend is None,
)


@dataclass(frozen=True)
class CONEConfig(FrontendConfig):
    kind = "cone"
    objective = "cone"
    initialization_keys = ("initial_bias", "initial_gain")

    equation: Literal["beta_gamma", "preferred", "sigmoid", "none"] = setting(
        "beta_gamma",
        "Comparametric equation: beta_gamma, preferred or sigmoid, or none for SCI's division by "
        "the illumination.",
    )
    learn_equation: bool = setting(
        True,
        "Whether the equation's parameters a and b are trained.",
        used_if=[or_transferred(_HAS_EQUATION)],
    )
    blocks: int = setting(
        1, "Number of residual blocks in the illumination estimator.", at_least=1, at_most=16
    )
    stages: int = setting(
        3,
        "Number of self-calibration stages during training.",
        at_least=1,
        at_most=16,
        used_if=[_CONE],
    )
    fidelity_weight: float = setting(
        1.5, "Weight of the fidelity loss.", at_least=0, used_if=[_CONE]
    )
    smoothness_width: float = setting(
        10.0,
        "Sigma of the Gaussian of color differences that weights the illumination's smoothness "
        "loss. At 10, every weight is nearly 1.",
        above=0,
        used_if=[_CONE],
    )
    colour_weight: float = setting(
        0.5, "Weight of the color constancy loss.", at_least=0, used_if=[_CONE]
    )
    exposure: float = setting(
        0.6,
        "Target intensity of the exposure loss.",
        above=0,
        below=1,
        used_if=[when_objective("cone", "zero_dce")],
    )
    equation_rate: float = setting(
        0.1,
        "Learning rate of the equation's a and b, as a multiple of train.learning_rate.",
        at_least=0,
        used_if=_EQUATION_TRAINS,
    )
    equation_decay_epochs: int = setting(
        100,
        "The learning rate of a and b is divided by 10 at intervals of this many epochs.",
        at_least=1,
        used_if=[*_EQUATION_TRAINS, when_enabled("frontend.equation_rate")],
    )
    initial_bias: tuple[float, float] = setting(
        (0.1, 0.0),
        "Initial biases of the estimator's first and last convolutions. The paper uses 0 for both.",
        used_if=[_NOT_TRANSFERRED],
    )
    initial_gain: float = setting(
        0.0,
        "The first kernel is initialized to this multiple of the identity, plus noise. The paper "
        "uses 0.",
        used_if=[_NOT_TRANSFERRED],
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.cone import CONE

        return CONE(
            self.equation, self.learn_equation, self.blocks, self.initial_bias, self.initial_gain
        )


@dataclass(frozen=True)
class ZeroDCEConfig(FrontendConfig):
    kind = "zero_dce"

    width: int = setting(32, "Channels of the six hidden layers.", at_least=1, at_most=1024)
    exposure: float = setting(
        0.6,
        "Target intensity of the exposure loss.",
        above=0,
        below=1,
        used_if=[when_objective("zero_dce")],
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.zero_dce import ZeroDCE

        return ZeroDCE(self.width)


@dataclass(frozen=True)
class LanternConfig(FrontendConfig):
    kind = "lantern"
    objective = "denoising"

    exposure: float = setting(
        0.52, "Target fourth-power mean toward which a dark photo is brightened.", above=0, below=1
    )
    max_gain: float = setting(
        50.0, "Upper limit of the gain that all channels share.", above=1, at_most=1000
    )
    headroom: float = setting(
        0.1, "Fraction of the output range that is reserved for highlights.", at_least=0, below=1
    )
    balance: float = setting(
        0.7, "Fraction of a color cast that is removed.", at_least=0, at_most=1
    )
    hidden_width: int = setting(
        48, "Hidden units of the denoiser's hypernetwork.", at_least=1, at_most=65536
    )

    def build(self) -> "Frontend":
        from gcart_jax.frontends.atrous_denoiser import AtrousDenoiser
        from gcart_jax.frontends.lantern import Lantern

        denoiser = AtrousDenoiser(self.hidden_width)
        return Lantern(denoiser, self.exposure, self.max_gain, self.headroom, self.balance)


@dataclass(frozen=True)
class GCARTPhotoConfig(FrontendConfig):
    kind = "gcart_photo"
    objective = "paired"

    width: int = setting(
        32, "Channels of the curve network's deeper layers.", at_least=2, at_most=1024
    )
    denoise: float = setting(
        1.0,
        "Multiplier of the noise level that the denoiser assumes; 0 disables denoising.",
        at_least=0,
        at_most=4,
    )
    smoothness: float = setting(
        2.0,
        "Weight of the penalty on differences between the curves of neighboring cells.",
        at_least=0,
        used_if=[*map(or_transferred, PENALTY_APPLIES)],
    )
    consistency: float = setting(
        0.0,
        "Weight of the penalty on a change of the correction under a small crop.",
        at_least=0,
        used_if=[when_objective("paired")],
    )
    limits: bool = setting(
        False,
        "Whether the gain, black level, shadow color and darkening are limited, and a mirror image "
        "gets the same correction. The config gcart_photo enables it.",
    )
    shadows: float = setting(
        0.0,
        "Amount by which shadows are lifted, even in a well-exposed photo.",
        at_least=0,
        at_most=1,
    )
    max_gain: float | None = setting(
        None, "Upper limit of the factor by which any pixel's level is multiplied.", at_least=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("shadows", self.limits or not self.shadows, "0 unless frontend.limits is true")

    def build(self) -> "Frontend":
        from gcart_jax.frontends.gcart_photo import GCARTPhoto
        from gcart_jax.frontends.photo_network import CurveNetwork

        network = CurveNetwork(self.width)
        return GCARTPhoto(
            network, self.denoise, self.smoothness, self.limits, self.shadows, self.max_gain
        )


@dataclass(frozen=True)
class GuardConfig(FrontendConfig):
    kind = "guard"
    objective = "guard"

    width: int = setting(64, "Units in each of the two hidden layers.", at_least=1, at_most=65536)

    def build(self) -> "Frontend":
        from gcart_jax.frontends.guard import Guard

        return Guard(self.width)
