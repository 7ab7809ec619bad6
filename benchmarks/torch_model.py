"""GC-ART, the ResNet, HE and the corruptions in PyTorch, on NCHW images.

Submodules have the names of their Flax counterparts, so that weights can be copied.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional


class GCART(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = OrderedDict(hidden=nn.Linear(16, 32), relu=nn.ReLU(), output=nn.Linear(32, 3))
        self.hypernetwork = nn.Sequential(layers)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        centers, grid = (torch.linspace(0, 1, count, device=images.device) for count in (16, 32))
        distances = images.flatten(2)[:, :, None] - centers[:, None]
        histogram = torch.exp(distances.square() * -100).mean(-1)
        a, d, e = self.hypernetwork(histogram)[..., None, None].unbind(2)
        d, e = functional.softplus(d), functional.softplus(e)
        b = d + e + 1 - a

        def apply_curve(x: Tensor) -> Tensor:
            return (a * x + b) * x / ((d * x + e) * x + 1)

        return apply_curve(images), 10 * functional.relu(-apply_curve(grid).diff()).mean()


def _build_conv_norm(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(outputs)))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = _build_conv_norm(inputs, outputs, stride=stride)
        self.second = _build_conv_norm(outputs, outputs)
        self.shortcut = (
            nn.Identity() if stride == 1 else _build_conv_norm(inputs, outputs, 1, stride)
        )

    def forward(self, features: Tensor) -> Tensor:
        residual = self.second(self.first(features).relu_())
        return residual.add_(self.shortcut(features)).relu_()


class Classifier(nn.Module):
    def __init__(self, widths: tuple[int, ...], bfloat16: bool = False) -> None:
        super().__init__()
        layers = OrderedDict(stem=_build_conv_norm(3, widths[0]), relu=nn.ReLU(inplace=True))
        for stage, (inputs, width) in enumerate(zip(widths[:1] + widths, widths, strict=False), 1):
            layers[f"stage{stage}_block1"] = Block(inputs, width)
            layers[f"stage{stage}_block2"] = Block(width, width)
        head = nn.Linear(widths[-1], 10)
        layers.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), head=head)
        self.frontend = GCART()
        self.backbone = nn.Sequential(layers)
        self.bfloat16 = bfloat16

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        corrected, penalty = self.frontend(images)
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.bfloat16):
            return self.backbone(corrected).float(), penalty

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        logits, penalty = self(images)
        return functional.cross_entropy(logits, labels) + penalty


def equalize_histogram(images: Tensor) -> Tensor:
    levels = (255 * images + 2**-12).long().flatten(2)
    counts = images.new_zeros(*levels.shape[:2], 256)
    counts.scatter_add_(2, levels, images.new_ones(()).expand(levels.shape))
    return (counts.cumsum(2) / levels.shape[2]).gather(2, levels).reshape(images.shape)


def corrupt_images(images: Tensor, name: str, strength: float) -> Tensor:
    """Apply one of the paper's corruptions to a CHW image or an NCHW batch."""
    if name == "brightness":
        value = images.amax(-3, keepdim=True)
        color = torch.where(value > 0, images / value.clamp(min=1e-9), 1)
        return color * (value + strength).clamp(max=1)
    if name == "contrast":
        mean = images.mean((-2, -1), keepdim=True)
        return (mean + (images - mean) * strength).clamp(0, 1)
    return images * strength


CORRUPTION_STRENGTHS = [
    ("darken", 1.0),  # The clean images.
    *(("brightness", strength) for strength in (0.1, 0.2, 0.3, 0.4, 0.5)),
    *(("contrast", strength) for strength in (0.4, 0.3, 0.2, 0.1, 0.05)),
    *(("darken", strength) for strength in (0.8, 0.6, 0.4, 0.25, 0.1)),
]
