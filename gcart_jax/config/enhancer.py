"""The config of `task: enhance`, and the sections that only an enhancer has."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Literal

from gcart_jax.config.conditions import Condition, when_enabled, when_objective
from gcart_jax.config.schema import MAX_SIDE, Config, SourceConfig, TrainConfig
from gcart_jax.config.settings import Settings, setting
from gcart_jax.errors import ConfigError

MIN_PHOTO_SIDE = 16  # The pooling window of the exposure loss.
_PAIRED = when_objective("paired")
_SAMPLES_PAIRS = Condition(
    "data.shares has a nonzero weight for pairs", lambda config: config.data.shares[0]
)
_SIMULATES = Condition(
    "data.shares has a nonzero weight for well-exposed photos or panoramas",
    lambda config: any(config.data.shares[1:]),
)


@dataclass(frozen=True)
class PhotosConfig(SourceConfig):
    """An enhancer's training photos."""

    shorter_side: int = setting(
        400,
        "A photo whose shorter side exceeds this many pixels is first downscaled to it.",
        at_least=MIN_PHOTO_SIDE,
        at_most=MAX_SIDE,
    )
    crops: int | None = setting(
        None,
        "Number of training crops per epoch; null is one per photo.",
        at_least=1,
        at_most=10**8,
    )
    least_view: float | None = setting(
        None,
        "Minimum fraction of each side of a photo that a crop spans. The crop is then sampled at "
        "data.size, which is required.",
        above=0,
        at_most=1,
    )
    shares: tuple[float, float, float] = setting(
        (1.0, 1.0, 1.0),
        "Relative sampling weights of pairs, well-exposed photos and panoramas.",
        at_least=0,
        used_if=[when_objective("paired")],
    )
    holdout: int = setting(
        0, "Number of the source's pairs to hold out from training and evaluate.", at_least=0
    )
    test_source: str | None = setting(
        None,
        "Directory of pairs on which the enhancer is evaluated after training. Cannot be combined "
        "with data.holdout.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_large_enough = self.size is None or min(self.size) >= MIN_PHOTO_SIDE
        self.require("size", is_large_enough, "at least 16x16 for an enhancer's crop")
        self.require("least_view", bool(self.size) or not self.least_view, "null without data.size")
        self.require(
            "test_source", not (self.test_source and self.holdout), "null with data.holdout"
        )
        if self.test_source:
            path = os.path.realpath(os.path.expanduser(self.test_source))
            object.__setattr__(self, "test_source", path)


@dataclass(frozen=True)
class EnhancerTrainConfig(TrainConfig):
    objective: Literal["zero_dce", "cone", "denoising", "paired", "guard"] | None = setting(
        None,
        "Training objective: zero_dce, cone, denoising, paired or guard; null is the front-end's "
        "default.",
    )


@dataclass(frozen=True)
class CameraConfig(Settings):
    """The degradations that the paired objective simulates. Other scenes are underexposed."""

    untouched: float = setting(
        0.24,
        "Fraction of scenes whose input is the well-exposed photo, without degradation. The four "
        "fractions must sum to at most 1, and the remaining scenes are underexposed.",
        at_least=0,
        used_if=[_PAIRED],
    )
    night: float = setting(
        0.15,
        "Fraction of simulated scenes that are relit as night.",
        at_least=0,
        used_if=[_PAIRED, _SIMULATES],
    )
    backlight: float = setting(
        0.14,
        "Fraction of simulated scenes that are backlit.",
        at_least=0,
        used_if=[_PAIRED, _SIMULATES],
    )
    overexposure: float = setting(
        0.2,
        "Fraction of simulated scenes that are overexposed.",
        at_least=0,
        used_if=[_PAIRED, _SIMULATES],
    )
    jitter: float = setting(
        0.5,
        "Maximum random exposure change of a real pair's input, in stops.",
        at_least=0,
        used_if=[_PAIRED, _SAMPLES_PAIRS],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        degraded_fraction = self.night + self.backlight + self.overexposure
        self.require(
            "untouched",
            self.untouched + degraded_fraction <= 1,
            "at most 1 - night - backlight - overexposure",
        )


@dataclass(frozen=True)
class ModelConfig(Settings):
    """A trained classifier. Fields that are set override the model's own metadata."""

    model: str | None = setting(
        None,
        "Frozen classifier that the guard objective trains through: a run, or a timm or "
        "Transformers classifier by hub name or directory.",
    )
    size: tuple[int, int] | None = setting(
        None,
        "Input height and width of the classifier; null uses the size that it declares.",
        at_least=1,
        at_most=MAX_SIDE,
        used_if=[when_enabled("teacher.model")],
    )
    mean: tuple[float, float, float] | None = setting(
        None,
        "Per-channel mean subtracted from the classifier's input in [0, 1]; null uses the mean "
        "that it declares.",
        used_if=[when_enabled("teacher.model")],
    )
    std: tuple[float, float, float] | None = setting(
        None,
        "Per-channel standard deviation that then divides the input; null uses the one that the "
        "classifier declares.",
        above=0,
        used_if=[when_enabled("teacher.model")],
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnhancerConfig(Config):
    """The config of a front-end that is trained alone, on photos."""

    task = "enhance"
    model_description = "an enhancer"

    data: PhotosConfig
    train: EnhancerTrainConfig
    camera: CameraConfig = CameraConfig()
    teacher: ModelConfig = ModelConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher.model and self.objective != "guard":
            raise ConfigError(
                "teacher.model requires train.objective guard. Set --teacher.model null."
            )
        if self.data.size is None and self.objective != "cone":
            raise ConfigError(
                f"The {self.objective} objective trains on crops, so set data.size, as in "
                "--data.size '[64, 64]'."
            )

    @property
    def objective(self) -> str:
        return self.train.objective or self.frontend.objective
