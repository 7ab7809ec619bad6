"""The config of `gcart adapt`. configs/adapt.yaml holds its training recipe."""

from dataclasses import dataclass

from gcart_jax.config.conditions import when_enabled
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.config.settings import Settings, setting


@dataclass(frozen=True)
class AdaptSettings(Settings):
    """The student's inputs, its trained parameters and its loss."""

    crops_per_epoch: int = setting(
        1024,
        "Random crops in one epoch, whatever the number of photos.",
        at_least=1,
        at_most=2**24,
    )
    crop_area: float = setting(
        0.4, "Minimum fraction of a photo's area that a crop keeps.", above=0, at_most=1
    )
    flip: bool = setting(True, "Whether to flip half of the crops horizontally.")
    night: float = setting(
        0.5625, "Fraction of each batch that is relit as night.", at_least=0, at_most=1
    )
    degraded: float = setting(
        0.3125,
        "Fraction of each batch with exposure, color and contrast errors. At most 1 - adapt.night.",
        at_least=0,
        at_most=1,
    )
    stages: int = setting(
        2,
        "Number of a ResNet's first stages that train, with its stem. In another backbone, every "
        "layer but the head trains.",
        at_least=0,
    )
    labels: bool = setting(
        True, "Whether to use the daytime photos' labels, if they have any. See --no_labels."
    )
    label_weight: float = setting(
        0.25,
        "Weight of the cross-entropy loss, if the photos have labels.",
        at_least=0,
        used_if=[when_enabled("adapt.labels")],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("degraded", self.night + self.degraded <= 1, "at most 1 - adapt.night")
        self.require("night", self.night + self.degraded > 0, "above 0 if adapt.degraded is 0")


@dataclass(frozen=True, kw_only=True)
class AdaptConfig(ClassifierConfig):
    """A classifier whose front-end, backbone and weights come from `backbone.pretrained`."""

    task = "adapt"
    model_description = "an adapted classifier"
    unused_prefixes = (
        "augment.",
        "backbone.learns",
        "frontend.",
        "train.label_smoothing",
        "transfer.",
    )

    adapt: AdaptSettings = AdaptSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.train.require("optimiser", self.train.optimiser != "muon", "adam, adamw or sgd")

    @property
    def objective(self) -> str:
        return "adaptation"
