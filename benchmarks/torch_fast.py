"""The `fast` recipe in PyTorch: the same network after GC-ART, and the same update."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.torch_model import GCART
from gcart_jax.config.schema import ClassifierTrainConfig


class FastClassifier(nn.Module):
    def __init__(self, widths: tuple[int, ...], smoothing: float, bfloat16: bool = False) -> None:
        super().__init__()
        outputs = [width for width in widths for _ in range(2)]
        self.frontend = GCART()
        self.smoothing = smoothing
        self.bfloat16 = bfloat16
        self.whitening = nn.Parameter(torch.randn(12, 3, 2, 2), requires_grad=False)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(input_width, output_width, 3, padding=1, bias=False)
            for input_width, output_width in zip([24, *outputs], outputs, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, momentum=0.2) for width in outputs)
        for norm in self.norms:
            norm.weight.requires_grad = False
        self.head = nn.Linear(widths[-1], 10, bias=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        corrected, penalty = self.frontend(images)
        # Compiled, the gradient of `pad`'s replicate mode fails on channels-last images.
        padded = torch.cat([corrected, corrected[:, :, -1:]], 2)
        padded = torch.cat([padded, padded[..., -1:]], 3) - 0.5
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.bfloat16):
            maps = _gelu(functional.conv2d(padded, torch.cat([self.whitening, -self.whitening])))
            for index, (convolve, norm) in enumerate(
                zip(self.convolutions, self.norms, strict=True)
            ):
                maps = convolve(maps)
                maps = _gelu(norm(maps if index % 2 else functional.max_pool2d(maps, 2)))
        return self.head(maps.amax((2, 3)).float()) / maps.shape[1], penalty

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        logits, penalty = self(images)
        return functional.cross_entropy(logits, labels, label_smoothing=self.smoothing) + penalty


def build_optimizer_step(
    model: FastClassifier, config: ClassifierTrainConfig
) -> Callable[[], None]:
    """Return a step of Muon on the kernels, SGD on head and biases, and Adam on GC-ART."""
    decay = config.learning_rate * config.weight_decay
    kernels = list(model.convolutions.parameters())
    groups = [
        ([model.head.weight], config.head_rate),
        ([norm.bias for norm in model.norms], config.bias_rate),
    ]
    sgd = torch.optim.SGD(
        [
            {"params": parameters, "lr": rate, "weight_decay": decay / rate}
            for parameters, rate in groups
            if rate
        ],
        momentum=0.85,
        nesterov=True,
    )
    adam = torch.optim.Adam(model.frontend.parameters(), config.adam_rate, config.adam_betas)
    momenta = list(map(torch.zeros_like, kernels))
    dtype = torch.bfloat16 if model.bfloat16 else torch.float32

    @torch.no_grad()
    def step() -> None:
        for kernel, momentum in zip(kernels, momenta, strict=True):
            update = kernel.grad + config.momentum * momentum.mul_(config.momentum).add_(
                kernel.grad
            )
            rows = (update.flatten(1) / (update.norm() + 1e-7)).to(dtype)
            for _ in range(3):
                gram = rows @ rows.T
                rows = torch.addmm(
                    rows,
                    torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315),
                    rows,
                    beta=3.4445,
                )
            kernel.mul_(len(kernel) ** 0.5 / kernel.norm()).sub_(
                rows.reshape(kernel.shape), alpha=config.learning_rate
            )
        sgd.step()
        adam.step()

    return step


def _gelu(values: Tensor) -> Tensor:
    return values * torch.sigmoid(1.702 * values)
