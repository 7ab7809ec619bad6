"""PyTorch's two input pipelines: a DataLoader, and tensors that stay on the device."""

import os
import random
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from benchmarks.torch_model import CORRUPTION_STRENGTHS, corrupt_images

Batches = Iterable[tuple[Tensor, Tensor]]
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class LazyDataset(Dataset[tuple[Tensor, int]]):
    def __init__(self, labels: np.ndarray, load_image: Callable[[int], Tensor]) -> None:
        self.labels = labels
        self.load_image = load_image

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.load_image(index), self.labels[index]


def augment_image(pixels: np.ndarray) -> Tensor:
    left, top = random.randint(0, 8), random.randint(0, 8)
    image = ImageOps.expand(Image.fromarray(pixels), 4).crop((left, top, left + 32, top + 32))
    image = ImageOps.mirror(image) if random.random() < 0.5 else image
    return _to_tensor(np.array(ImageEnhance.Brightness(image).enhance(random.uniform(0.5, 1))))


def build_training_loader(pixels: np.ndarray, labels: np.ndarray, batch_size: int) -> Batches:
    return _build_loader(
        LazyDataset(labels, lambda index: augment_image(pixels[index])), batch_size, shuffle=True
    )


def build_evaluation_loader(pixels: np.ndarray, labels: np.ndarray, batch_size: int) -> Batches:
    """Return one loader for all corruptions, so that its workers start only once."""

    def load_corrupted(index: int) -> Tensor:
        corruption_index, image_index = divmod(index, len(pixels))
        return corrupt_images(
            _to_tensor(pixels[image_index]), *CORRUPTION_STRENGTHS[corruption_index]
        )

    return _build_loader(
        LazyDataset(np.tile(labels, len(CORRUPTION_STRENGTHS)), load_corrupted), batch_size
    )


def _build_loader(images: LazyDataset, batch_size: int, shuffle: bool = False) -> Batches:
    return DataLoader(
        images,
        batch_size,
        shuffle,
        num_workers=min(8, os.cpu_count() or 1),
        persistent_workers=True,
        pin_memory=DEVICE.type == "cuda",
        multiprocessing_context="fork",
    )


def _to_tensor(image: np.ndarray) -> Tensor:
    return torch.from_numpy(image).permute(2, 0, 1).contiguous() / 255


def pad_and_copy_to_device(pixels: np.ndarray, labels: np.ndarray) -> tuple[Tensor, Tensor]:
    padded = np.pad(pixels, ((0, 0), (4, 4), (4, 4), (0, 0)))
    return torch.from_numpy(padded).to(DEVICE), torch.from_numpy(labels).to(DEVICE)


def iterate_epoch_on_device(
    pixels: Tensor, labels: Tensor, batch_size: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield shuffled and augmented batches, channels last, from padded NHWC pixels."""
    offsets = torch.arange(32, device=DEVICE)
    for indices in torch.randperm(len(labels), device=DEVICE).split(batch_size):
        top, left = torch.randint(9, (2, len(indices), 1), device=DEVICE)
        flips, factors = torch.rand(2, len(indices), 1, device=DEVICE)
        rows, columns = top + offsets, left + torch.where(flips < 0.5, 31 - offsets, offsets)
        crops = pixels[indices[:, None, None], rows[:, :, None], columns[:, None]]
        dimmed = (crops * (0.5 + factors / 2)[..., None, None]).floor()
        yield dimmed.permute(0, 3, 1, 2) / 255, labels[indices]
