"""Adapt a PyTorch classifier to night, with the loss of `gcart adapt` in your own loop.

python examples/adapt_in_pytorch.py TIMM_MODEL DAY_PHOTOS OUT.safetensors
"""

import argparse
import copy
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch.nn import functional

import gcart_jax

NIGHT_FRACTION = 0.75
TEMPERATURE = 2
DIVERGENCE_WEIGHT = 0.1
FEATURE_WEIGHTS = (8, 8, 4)
BATCH_SIZE = 16


def run_model(
    model: torch.nn.Module, images: torch.Tensor
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Return the logits and three late NCHW feature maps. Replace this for a model outside timm."""
    features, maps = model.forward_intermediates(images, indices=len(FEATURE_WEIGHTS))
    return model.forward_head(features), maps


def adapt_to_night(
    student: torch.nn.Module,
    parameters: Iterable[torch.nn.Parameter],
    batches: Iterable[torch.Tensor],
    step_count: int,
    normalize: Callable[[torch.Tensor], torch.Tensor],
    learning_rate: float = 4e-3,
) -> None:
    """Train `parameters` of `student` in place. `batches` are NCHW daytime crops in [0, 1]."""
    student.eval().requires_grad_(False)  # BatchNorm keeps its statistics.
    teacher = copy.deepcopy(student)
    groups = []
    for tensor in parameters:  # Each tensor's rate is relative to its root mean square.
        rate = learning_rate * max(tensor.square().mean().sqrt().item(), 1e-3)
        groups.append({"params": [tensor.requires_grad_()], "lr": rate})
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 8, 1 - step / step_count)
    )
    for step, day in zip(range(step_count), batches, strict=False):
        night_count = round(NIGHT_FRACTION * len(day))
        pixels = day[:night_count].permute(0, 2, 3, 1).cpu().numpy()
        night = torch.from_numpy(gcart_jax.simulate_night(pixels, seed=step))
        inputs = torch.cat([night.permute(0, 3, 1, 2).to(day), day[night_count:]])

        target_logits, target_maps = run_model(teacher, normalize(day))
        logits, maps = run_model(student, normalize(inputs))
        divergence = functional.kl_div(
            (logits / TEMPERATURE).log_softmax(1),
            (target_logits / TEMPERATURE).softmax(1),
            reduction="none",
        )
        distances = DIVERGENCE_WEIGHT * TEMPERATURE**2 * divergence.sum(1)
        for weight, actual, expected in zip(FEATURE_WEIGHTS, maps, target_maps, strict=True):
            distances += weight * (1 - functional.cosine_similarity(actual, expected).mean((1, 2)))
        loss = distances.log1p().mean()  # Unrecognizable night images get less weight.

        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def main(model_name: str, photo_directory: str, out: str, step_count: int = 640) -> None:
    import safetensors.torch
    import timm
    from torchvision import transforms

    if Path(out).exists():
        sys.exit(f"{out} exists. Choose another file.")
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    model = timm.create_model(model_name, pretrained=True)
    config = timm.data.resolve_model_data_config(model)
    crop = transforms.Compose(
        [
            transforms.RandomResizedCrop(config["input_size"][1:], scale=(0.4, 1)),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
        ]
    )
    photos = timm.data.ImageDataset(photo_directory, transform=crop)
    sampler = torch.utils.data.RandomSampler(photos, num_samples=BATCH_SIZE * step_count)
    loader = torch.utils.data.DataLoader(photos, BATCH_SIZE, sampler=sampler)
    parameters = list(model.parameters())
    first_half = parameters[: len(parameters) // 2]
    normalize = transforms.Normalize(config["mean"], config["std"])
    adapt_to_night(model, first_half, (images for images, _ in loader), step_count, normalize)
    safetensors.torch.save_model(model, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model_name", "photo_directory", "out"):
        parser.add_argument(name)
    main(**vars(parser.parse_args()))
