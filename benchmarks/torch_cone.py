"""CONE in PyTorch, on NCHW images: the estimator, the calibrator and the training loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import gcart_jax
from benchmarks.torch_data import DEVICE
from gcart_jax.arrays import Variables

_RGB_TO_YCBCR = [[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]]
_HALF_WINDOW = [(dy, dx) for dy in range(3) for dx in range(-2, 3)][3:]


class CONE(nn.Module):
    """The estimator and the BetaGamma equation, initialized from our `params`."""

    def __init__(self, params: Variables) -> None:
        super().__init__()
        self.first = _load_convolution(params["first"])
        self.last = _load_convolution(params["last"])
        self.block = _load_layer(params["middle_0"], params["norms_0"])
        self.response = nn.Parameter(torch.tensor(np.asarray(params["response"])))

    def estimate_illumination(self, images: Tensor) -> Tensor:
        features = self.first(images).relu_()
        return (images + self.last(features + self.block(features)).sigmoid_()).clamp(1e-4, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        illumination = self.estimate_illumination(images)
        a, b = self.response
        power = torch.exp(-a * illumination.log())
        enhanced = torch.exp(b * (1 - power) + power * images.clamp(min=1e-6).log())
        return torch.where(images > 1e-6, enhanced.clamp(max=1), 0), illumination


class CONELoss(nn.Module):
    """The paper's loss over three stages, for a batch of one image."""

    def __init__(self, params: Variables) -> None:
        super().__init__()
        self.cone = CONE(params["frontend"])
        calibrator = params["calibrator"]
        self.stem, *block = (
            _load_layer(calibrator[f"_Layer_{i}"]["Conv_0"], calibrator[f"_Layer_{i}"]["OwnNorm_0"])
            for i in range(3)
        )
        self.block = nn.Sequential(*block)
        self.head = _load_convolution(calibrator["Conv_0"])
        self.rgb_to_ycbcr = nn.Buffer(torch.tensor(_RGB_TO_YCBCR))

    def forward(self, images: Tensor) -> Tensor:
        enhanced, illumination = self.cone(images)
        loss = _compute_output_loss(images, enhanced) + self._compute_stage(images, illumination)
        for _ in range(2):
            stage_input = images + self._calibrate((images / illumination).clamp(0, 1))
            illumination = self.cone.estimate_illumination(stage_input)
            loss = loss + self._compute_stage(stage_input, illumination)
        return loss

    def _calibrate(self, reflectance: Tensor) -> Tensor:
        features = self.stem(reflectance)
        for _ in range(3):
            features = features + self.block(features)
        return reflectance - self.head(features).sigmoid()

    def _compute_stage(self, images: Tensor, illumination: Tensor) -> Tensor:
        ycbcr = torch.einsum("dc,bchw->bdhw", self.rgb_to_ycbcr, images)
        loss = 1.5 * functional.mse_loss(illumination, images)
        for offset in _HALF_WINDOW:  # The opposite offsets give the same terms.
            weights = torch.exp(_subtract_neighbors(ycbcr, *offset).square().sum(1) / -200)
            differences = _subtract_neighbors(illumination, *offset).abs().sum(1)
            loss = loss + 2 * (weights * differences).mean()
        return loss


def load_built_in_cone() -> CONE:
    return CONE(gcart_jax.load_enhancer("cone").variables["params"]).to(DEVICE)


def build_training_step(params: Variables, pixels: Any, is_compiled: bool) -> Callable[[], float]:
    """Build a function that takes one `cone_lsrw` step on NHWC `pixels` and returns the loss."""
    model: Any = CONELoss(params)
    model.to(DEVICE, memory_format=torch.channels_last)
    images = torch.tensor(np.asarray(pixels), device=DEVICE).permute(0, 3, 1, 2)
    network_weights = [weight for weight in model.parameters() if weight is not model.cone.response]
    groups: Any = [{"params": network_weights}, {"params": [model.cone.response], "lr": 1e-5}]
    optimizer = torch.optim.Adam(groups, 1e-4, weight_decay=3e-4, foreach=True)
    compute_loss = torch.compile(model, dynamic=False) if is_compiled else model

    def run_step() -> float:
        optimizer.zero_grad()
        loss = compute_loss(images / 255)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
        return loss.item()

    return run_step


def _subtract_neighbors(planes: Tensor, dy: int, dx: int) -> Tensor:
    height, width = planes.shape[2:]
    left, right = max(dx, 0), max(-dx, 0)
    return planes[..., dy:, left : width - right] - planes[..., : height - dy, right : width - left]


def _compute_output_loss(images: Tensor, enhanced: Tensor) -> Tensor:
    gray = enhanced.mean(1, keepdim=True)
    exposure = (functional.avg_pool2d(gray, 16) - 0.6).square().mean()
    change = functional.avg_pool2d(gray - images.mean(1, keepdim=True), 4)[:, 0]
    padded = functional.pad(change, (1, 1, 1, 1))
    neighbors = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    spatial = (torch.stack(neighbors) - change).square().sum(0).mean()
    means = enhanced.mean((2, 3))
    return exposure + spatial + 0.5 * (means - means.roll(1, 1)).square().sum()


def _load_layer(convolution: Any, norm: Any) -> nn.Module:
    # At batch size 1 and without running statistics, this uses the image's own.
    batch_norm = nn.BatchNorm2d(len(norm["scale"]), track_running_stats=False)
    batch_norm = _load_weights(batch_norm, norm["scale"], norm["bias"])
    return nn.Sequential(_load_convolution(convolution), batch_norm, nn.ReLU(inplace=True))


def _load_convolution(params: Variables) -> nn.Module:
    kernel = np.asarray(params["kernel"]).transpose(3, 2, 0, 1)
    layer = nn.Conv2d(kernel.shape[1], kernel.shape[0], 3, padding=1)
    return _load_weights(layer, kernel, params["bias"])


def _load_weights(layer: nn.Module, weight: Any, bias: Any) -> nn.Module:
    layer.load_state_dict(
        {"weight": torch.tensor(np.asarray(weight)), "bias": torch.tensor(np.asarray(bias))}
    )
    return layer
