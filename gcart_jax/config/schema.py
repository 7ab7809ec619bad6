"""A classifier's config, and the sections shared with an enhancer's. Defaults are the paper's."""

import dataclasses
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from gcart_jax.config.backbones import BackboneConfig, ResNetConfig
from gcart_jax.config.conditions import (
    BACKBONE_TRAINS,
    FRONTEND_TRAINS,
    HAS_PARAMETERS,
    HEAD_TRAINS,
    Condition,
    when_enabled,
    when_equal,
)
from gcart_jax.config.frontends import FrontendConfig, GCARTConfig
from gcart_jax.config.settings import NAME_PATTERN, ComponentConfig, Settings, setting

MAX_SIDE = 8192
BUILT_IN_SOURCES = ("cifar10", "cifar100", "demo")
TFDS_PREFIX = "tfds:"
IN_MEMORY_SOURCE = "<arrays>"
"""The value of `data.source` for a run whose images were passed as arrays."""
DATA_ACCESS_KEYS = {"data.source", "data.test_source", "data.memory_gib"}
"""Keys that locate the images or hold them in memory, and do not affect the trained weights."""
METHOD_SECTIONS = ("frontend", "transfer", "augment")
"""These sections and `name` define a method. `backbone` and `train` define a recipe."""
_READS_FILES = Condition(
    "the images come from data.source, not from arrays",
    lambda config: config.data.source != IN_MEMORY_SOURCE,
)


@dataclass(frozen=True)
class SourceConfig(Settings):
    source: str = setting(
        "cifar10", "cifar10 or cifar100 (downloaded), demo (generated), tfds:NAME, or a path."
    )
    train_limit: int | None = setting(
        None, "Maximum number of training images; null uses all.", at_least=1
    )
    size: tuple[int, int] | None = setting(
        None,
        "Height and width to which every image is resized. For an enhancer, the size of a "
        "training crop; if null, the cone objective trains on whole photos.",
        at_least=1,
        at_most=MAX_SIDE,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_name = self.source in (*BUILT_IN_SOURCES, IN_MEMORY_SOURCE)
        if not is_name and not self.source.startswith(TFDS_PREFIX):
            # A stored config must refer to the same files from any working directory.
            object.__setattr__(self, "source", os.path.realpath(os.path.expanduser(self.source)))


@dataclass(frozen=True)
class DataConfig(SourceConfig):
    """A classifier's labeled images. Every subset is stratified by class."""

    test_limit: int | None = setting(
        None,
        "Maximum number of evaluated images; null uses all.",
        at_least=1,
        used_if=[_READS_FILES],
    )
    holdout: int = setting(
        0, "Number of training images to hold out and evaluate instead of the test set.", at_least=0
    )
    crop: float | None = setting(
        None,
        "Fraction of each side that a center crop keeps before resizing. Requires data.size.",
        above=0,
        at_most=1,
    )
    bits: int | None = setting(
        None,
        "Number of significant bits in 16-bit images. Required if no training value reaches 2**14.",
        at_least=8,
        at_most=16,
    )
    memory_gib: float = setting(
        4.0,
        "A split whose decoded size exceeds this many GiB is streamed, not held in memory.",
        at_least=0,
        used_if=[_READS_FILES],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("crop", self.crop is None or self.size is not None, "null without data.size")


def _trains_with_adam(config: "Config") -> bool:
    train = config.train
    if train.optimiser != "muon":
        return train.optimiser in ("adam", "adamw")
    sgd_rates = {"frontend": None, "head": train.head_rate, "backbone": train.bias_rate}
    return any(sgd_rates[group] is None for group in config.trained_groups)


def _if_muon(condition: Condition) -> Condition:
    """Return a condition that requires `condition` only if `train.optimiser` is muon."""
    return Condition(
        f"train.optimiser is not muon, or {condition.description}",
        lambda config: config.train.optimiser != "muon" or condition.is_satisfied(config),
    )


_MUON = when_equal("train.optimiser", "muon")
_ADAM_TRAINS = Condition(
    "train.optimiser is adam or adamw, or muon leaves some parameters to Adam", _trains_with_adam
)
_RATE_APPLIES = Condition(  # With muon, it scales the kernels' updates and the weight decay.
    f"{BACKBONE_TRAINS.description}, or with head and train.weight_decay",
    lambda config: (
        BACKBONE_TRAINS.is_satisfied(config)
        or (HEAD_TRAINS.is_satisfied(config) and config.train.weight_decay)
    ),
)


@dataclass(frozen=True)
class TrainConfig(Settings):
    """The optimizer and its learning rate schedule."""

    epochs: int = setting(100, "Number of training epochs.", at_least=1, at_most=1_000_000)
    batch_size: int = setting(
        1024, "Images per step. An epoch's last batch may be smaller.", at_least=1
    )
    optimiser: Literal["adam", "adamw", "sgd", "muon"] = setting(
        "adam",
        "The optimizer: adam, adamw or sgd, as in PyTorch, or muon, which orthogonalizes the "
        "momentum of the backbone's inner kernels.",
        used_if=[_if_muon(when_equal("task", "classify"))],
    )
    learning_rate: float = setting(
        1e-3, "Peak learning rate.", above=0, used_if=[_if_muon(_RATE_APPLIES)]
    )
    adam_betas: tuple[float, float] = setting(
        (0.9, 0.999),
        "Decay rates of Adam's first and second moment estimates.",
        at_least=0,
        below=1,
        used_if=[_ADAM_TRAINS],
    )
    adam_epsilon: float = setting(
        1e-8, "Constant added to Adam's denominator.", above=0, used_if=[_ADAM_TRAINS]
    )
    momentum: float = setting(
        0.9,
        "Momentum coefficient of sgd and muon.",
        at_least=0,
        below=1,
        used_if=[when_equal("train.optimiser", "sgd", "muon"), _if_muon(BACKBONE_TRAINS)],
    )
    nesterov: bool = setting(
        False,
        "Whether sgd uses Nesterov momentum.",
        used_if=[when_equal("train.optimiser", "sgd"), when_enabled("train.momentum")],
    )
    adam_rate: float = setting(
        1e-3,
        "With muon, the peak learning rate of the parameters that Adam trains.",
        above=0,
        used_if=[_MUON, _ADAM_TRAINS],
    )
    head_rate: float | None = setting(
        None,
        "With muon, the head's peak learning rate under Nesterov SGD; null uses Adam.",
        above=0,
        used_if=[_MUON, HEAD_TRAINS],
    )
    bias_rate: float | None = setting(
        None,
        "With muon, the peak learning rate of the backbone's biases and scales under Nesterov "
        "SGD; null uses Adam.",
        above=0,
        used_if=[_MUON, BACKBONE_TRAINS],
    )
    fix_kernel_norms: bool = setting(
        False,
        "With muon, whether each step rescales every inner kernel's norm to sqrt(output channels).",
        used_if=[_MUON, BACKBONE_TRAINS],
    )
    schedule: Literal["cosine", "linear", "constant"] = setting(
        "cosine", "Learning rate schedule: cosine or linear decay to zero, or constant."
    )
    schedule_per: Literal["epoch", "step"] = setting(
        "epoch",
        "Whether the learning rate decays once per epoch or at every step.",
        used_if=[when_equal("train.schedule", "cosine", "linear")],
    )
    warmup_epochs: float = setting(
        0.0, "Epochs of linear warm-up. May be fractional; must be below train.epochs.", at_least=0
    )
    weight_decay: float = setting(
        0.0,
        "Weight decay: an L2 term in the gradient for adam and sgd, and decoupled for adamw and "
        "muon. muon does not decay the front-end.",
        at_least=0,
        used_if=[_if_muon(HEAD_TRAINS)],
    )
    clip_norm: float | None = setting(
        None, "Global gradient norm limit, applied before weight decay; null is no limit.", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("warmup_epochs", self.warmup_epochs < self.epochs, "below train.epochs")


@dataclass(frozen=True)
class ClassifierTrainConfig(TrainConfig):
    label_smoothing: float = setting(
        0.0, "Fraction of each target spread uniformly over all classes.", at_least=0, below=1
    )


@dataclass(frozen=True)
class TransferConfig(Settings):
    """Initialization of the front-end from trained weights."""

    frontend: str | None = setting(
        None,
        "Built-in enhancer, run or weights file that initializes the front-end. Its architecture "
        "settings must equal this run's.",
        used_if=[HAS_PARAMETERS],
    )


@dataclass(frozen=True)
class ClassifierTransferConfig(TransferConfig):
    run: str | None = setting(
        None, "Run of the same architecture that initializes all weights, including the head."
    )
    freeze_frontend: bool = setting(
        False, "Whether the front-end keeps its initial weights.", used_if=[HAS_PARAMETERS]
    )


@dataclass(frozen=True)
class AugmentConfig(Settings):
    """Random crop, flip, cutout, brightness scaling and relighting, applied in that order."""

    crop_padding: int = setting(
        4, "Pixels of padding on each side before the random crop.", at_least=0, at_most=256
    )
    crop_border: Literal["black", "reflect"] = setting(
        "black",
        "Padding mode of the random crop: black, or reflect to mirror the image.",
        used_if=[when_enabled("augment.crop_padding")],
    )
    crop_area: float = setting(
        1.0,
        "Minimum fraction of the area that a random zoom keeps; 1 disables it.",
        above=0,
        at_most=1,
    )
    flip: bool = setting(True, "Whether to flip half of the images horizontally.")
    alternate_flips: bool = setting(
        False,
        "Whether to flip each image in every second epoch instead of at random.",
        used_if=[when_enabled("augment.flip")],
    )
    brightness: tuple[float, float] = setting(
        (0.5, 1.0), "Range [min, max] of the random factor that multiplies each image.", above=0
    )
    cutout: int = setting(
        0,
        "Side in pixels of a random square filled with the image's mean color; 0 disables it.",
        at_least=0,
        at_most=MAX_SIDE,
    )
    night: float = setting(
        0.0, "Fraction of each batch that is relit as night.", at_least=0, at_most=1
    )
    night_dimming: float = setting(
        1.5,
        "Night relighting divides an image by at most exp(night_dimming).",
        at_least=0,
        used_if=[when_enabled("augment.night")],
    )
    night_noise: float = setting(
        0.0064,
        "Maximum standard deviation of the noise that night relighting adds.",
        at_least=0,
        used_if=[when_enabled("augment.night")],
    )
    glare: float = setting(
        0.0,
        "Fraction of each batch that is overexposed. At most 1 - augment.night.",
        at_least=0,
        at_most=1,
    )
    consistency: float = setting(
        0.0,
        "Weight of the loss that trains the front-end to undo augment.night and augment.glare.",
        at_least=0,
        used_if=[FRONTEND_TRAINS],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("brightness", self.brightness[0] <= self.brightness[1], "[min, max]")
        self.require("glare", self.night + self.glare <= 1, "at most 1 - augment.night")


@dataclass(frozen=True)
class CheckpointConfig(Settings):
    """The final step is always saved."""

    every_epochs: int = setting(
        1,
        "Epochs between checkpoints. One that the finished run would not keep is skipped if "
        "saving would take over 10% of the time.",
        at_least=1,
    )
    every_minutes: float = setting(
        5.0,
        "Also save, within an epoch, when the last checkpoint is this many minutes old.",
        above=0,
    )
    keep_latest: int = setting(3, "Number of most recent checkpoints to keep.", at_least=1)
    keep_every_epochs: int = setting(
        10, "Also keep one checkpoint per this many epochs.", at_least=1
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """Base class of each task's config, which defines a run."""

    task: ClassVar[str]
    model_description: ClassVar[str]
    unused_prefixes: ClassVar[tuple[str, ...]] = ()  # Of inherited keys that have no effect.

    name: str = setting(
        "gcart", "The method's label in results and directory names; if unset, frontend.kind."
    )
    seed: int = setting(
        42,
        "Seed of the initial weights, the data order and the augmentation.",
        at_least=0,
        below=2**32,
    )
    out: str | None = setting(
        None,
        "The run directory; null is runs/NAME-seedSEED-HASH. The hash covers the images and all "
        "other keys except data.source, data.test_source, data.memory_gib and checkpoint.*.",
    )
    data: SourceConfig
    frontend: FrontendConfig = GCARTConfig()
    transfer: TransferConfig = TransferConfig()
    train: TrainConfig
    checkpoint: CheckpointConfig = CheckpointConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "name", unicodedata.normalize("NFC", self.name))
        is_valid_name = re.fullmatch(NAME_PATTERN, self.name) is not None
        self.require("name", is_valid_name, "up to 100 letters, digits and _ . + -, with no spaces")

    @property
    def objective(self) -> str:
        """The name of the training objective."""
        return "classification"

    @property
    def trained_groups(self) -> set[str]:
        """The trained parameter groups: frontend, head, and backbone (without its head)."""
        return {"frontend"}

    def to_dict(self) -> dict[str, Any]:
        """Return the values as nested dicts, without `out`, since a run may be moved."""
        values = {"task": self.task, **dataclasses.asdict(self)}
        del values["out"]
        return values | {
            name: section.to_dict()
            for name, section in vars(self).items()
            if isinstance(section, ComponentConfig)
        }

    def get_method_values(self) -> dict[str, Any]:
        """Return the values in `METHOD_SECTIONS`, by dotted key."""
        return {
            key: value
            for key, value in flatten_config(self.to_dict())
            if is_in_section(key, *METHOD_SECTIONS)
        }

    def get_differences(self, other: "Config") -> dict[str, tuple[Any, Any]]:
        """Return (this value, `other`'s value) for each shared key whose values differ."""
        other_values = dict(flatten_config(other.to_dict()))
        return {
            key: (value, other_values[key])
            for key, value in flatten_config(self.to_dict())
            if other_values.get(key, value) != value
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierConfig(Config):
    task = "classify"
    model_description = "a classifier"

    data: DataConfig = DataConfig()
    transfer: ClassifierTransferConfig = ClassifierTransferConfig()
    train: ClassifierTrainConfig = ClassifierTrainConfig()
    backbone: BackboneConfig = ResNetConfig()
    augment: AugmentConfig = AugmentConfig()

    @property
    def trained_groups(self) -> set[str]:
        is_trained = {
            "frontend": self.frontend.has_parameters and not self.transfer.freeze_frontend,
            "head": self.backbone.learns != "nothing",
            "backbone": self.backbone.learns == "all",
        }
        return {group for group in is_trained if is_trained[group]}


def flatten_config(nested: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten {"train": {"epochs": 3}} into ("train.epochs", 3)."""
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from flatten_config(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def is_in_section(key: str, *sections: str) -> bool:
    """Return whether the first component of the dotted `key` is one of `sections`."""
    return key.partition(".")[0] in sections


def affects_weights(key: str) -> bool:
    """Return whether the dotted config `key` can change the trained weights."""
    return key not in DATA_ACCESS_KEYS and not is_in_section(key, "checkpoint")
