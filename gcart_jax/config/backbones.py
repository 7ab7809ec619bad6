"""The configs of the backbones, and their registry."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar, Literal

from gcart_jax.config.conditions import Condition, when_equal
from gcart_jax.config.registry import Registry
from gcart_jax.config.settings import ComponentConfig, setting

if TYPE_CHECKING:
    import flax.linen as nn

_NOT_PRETRAINED = Condition(
    "backbone.pretrained, which sets the architecture, is null",
    lambda config: config.backbone.pretrained is None,
)
_NORMALIZES = Condition(  # The weights of a timm ResNet imply the imagenet stem.
    "backbone.stem is imagenet or backbone.pretrained is set",
    lambda config: config.backbone.stem == "imagenet" or config.backbone.pretrained,
)


@dataclass(frozen=True, kw_only=True)
class BackboneConfig(ComponentConfig):
    """Base class of the config that `backbone.kind` selects. Subclasses set `kind` and `build`."""

    initial_images: ClassVar[int] = 1
    """Number of training images that `init` receives, for data-dependent initialization."""
    trains_in_bfloat16_on_cpu: ClassVar[bool] = False
    folds_batch_norm: ClassVar[bool] = False
    """Whether the module derives inference weights, in `ops.convolution.FOLDED_COLLECTION`."""

    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto",
        "The backbone's compute dtype: float32, bfloat16, or auto, which is bfloat16 on a GPU and "
        "for training fastnet on a CPU with bfloat16 instructions, and otherwise float32.",
    )
    pretrained: str | None = setting(
        None,
        "Pretrained weights, which also set the architecture: a timm or Transformers ResNet's hub "
        "name or safetensors file, or a run.",
    )
    learns: Literal["all", "head", "nothing"] = setting(
        "all", "Trained part of a pretrained backbone: all, head (a new one) or nothing."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        has_weights = self.pretrained is not None or self.learns == "all"
        self.require("learns", has_weights, "all, unless backbone.pretrained is set")

    @classmethod
    def get_conditions(cls, name: str) -> tuple[Condition, ...]:
        """By default, `kind` and a subclass's keys have no effect if `pretrained` is set."""
        is_architecture = name not in {field.name for field in fields(BackboneConfig)}
        return super().get_conditions(name) or ((_NOT_PRETRAINED,) if is_architecture else ())

    def build(self, classes: int) -> "nn.Module":
        """Construct the backbone.

        Args:
            classes: The number of outputs.

        Returns:
            A module that maps `(images, training=False)` to logits. If its last layer is named
            `head`, that layer can be replaced when the backbone is reused.
        """
        raise NotImplementedError

    @property
    def cpu_batch_factor(self) -> int:
        """The multiple of the default CPU batch size at which inference is fastest."""
        return 1


@dataclass(frozen=True)
class ResNetConfig(BackboneConfig):
    """The defaults are the paper's ResNet-18."""

    kind = "resnet"
    folds_batch_norm = True

    widths: tuple[int, ...] = setting(
        (64, 128, 256, 512), "Channels in each stage.", at_least=1, at_most=8192
    )
    blocks: tuple[int, ...] = setting(
        (2, 2, 2, 2), "Residual blocks in each stage, one per width.", at_least=1, at_most=100
    )
    stem_stride: int = setting(
        1,
        "Stride of the first convolution.",
        at_least=1,
        at_most=3,
        used_if=[_NOT_PRETRAINED, when_equal("backbone.stem", "cifar")],
    )
    block: Literal["basic", "bottleneck"] = setting(
        "basic", "Residual block: basic, or ResNet-50's bottleneck, which outputs 4 x its width."
    )
    stem: Literal["cifar", "imagenet"] = setting(
        "cifar", "cifar (a 3x3 convolution) or imagenet (normalization, 7x7 convolution, pooling)."
    )
    mean: tuple[float, float, float] = setting(
        (0.485, 0.456, 0.406),
        "Per-channel mean that the imagenet stem subtracts.",
        used_if=[_NORMALIZES],
    )
    std: tuple[float, float, float] = setting(
        (0.229, 0.224, 0.225),
        "Per-channel standard deviation by which the imagenet stem divides.",
        above=0,
        used_if=[_NORMALIZES],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        stage_count = len(self.widths)
        self.require(
            "blocks", len(self.blocks) == stage_count, f"{stage_count} numbers, one per width"
        )

    def build(self, classes: int) -> "nn.Module":
        from gcart_jax.models.resnet import ResNet

        return ResNet(self, classes)

    @property
    def cpu_batch_factor(self) -> int:
        return 8 if self.stem == "imagenet" else 5


@dataclass(frozen=True)
class FastNetConfig(BackboneConfig):
    kind = "fastnet"
    initial_images = 1000
    trains_in_bfloat16_on_cpu = True

    widths: tuple[int, ...] = setting(
        (64, 192, 320), "Channels in each stage.", at_least=1, at_most=8192
    )

    def build(self, classes: int) -> "nn.Module":
        from gcart_jax.models.fastnet import FastNet

        return FastNet(self, classes)


BACKBONES: Registry[type[BackboneConfig]] = Registry(
    "backbone.kind", {"resnet": ResNetConfig, "fastnet": FastNetConfig}
)
