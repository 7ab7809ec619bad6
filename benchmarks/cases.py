"""The benchmark's cases and their synthetic inputs."""

import math
from dataclasses import dataclass

import numpy as np

from gcart_jax.config.loading import load_config
from gcart_jax.config.methods import DEFAULT_ENHANCER


@dataclass(frozen=True)
class Scale:
    """The sizes of one run of the benchmark."""

    shapes: dict[str, tuple[int, int, int]]
    """Count, height and width of the inputs to `enhance`, smallest first."""
    largest_photo: tuple[int, int]
    widths: tuple[int, ...]
    batch_size: int
    training_images: int
    test_images: int
    epochs: int
    repeats: int
    training_photo: tuple[int, int] = (333, 500)
    """The height and width of a whole photo in CONE's step. The default is MIT's."""


_SHAPES = {"1,024 CIFAR": (1024, 32, 32), "2 MP": (1, 1200, 1600), "12 MP": (1, 3000, 4000)}
SLOW_REPEATS = 5  # For the photo enhancers, where one call can take seconds.
_ENHANCER_STEP_CONFIGS = (
    "cone_mit_short",
    "lantern",
    "zero_dce",
    "gcart_photo",
    "gcart_photo_lol",
    "guard_pixels",
)
_RESNET_18 = (64, 128, 256, 512)

SCALES = {
    "cpu": Scale(_SHAPES, (6000, 8000), _RESNET_18, 128, 512, 128, epochs=4, repeats=25),
    "gpu": Scale(_SHAPES, (6000, 8000), _RESNET_18, 1024, 50_000, 10_000, epochs=12, repeats=25),
    "small": Scale(
        {"8 CIFAR": (8, 32, 32), "0.1 MP": (1, 300, 400)},
        (600, 800),
        (8, 16),
        16,
        32,
        16,
        epochs=3,
        repeats=3,
        training_photo=(32, 48),
    ),
}


@dataclass(frozen=True)
class Case:
    """One measurement of the workload `work`. `side` is ours, plain, tuned or opencv."""

    work: str
    side: str
    method: str = "gcart"
    size: str = ""
    dtype: str = ""


def list_cases(scale: Scale) -> list[Case]:
    sizes = list(scale.shapes)
    sides = "ours", "plain", "tuned"
    batch, *_, photo = sizes
    return [
        Case("rates", "ours"),
        *(Case(work, side) for work in ("train", "evaluate") for side in sides),
        *(Case("train", side, size="fast") for side in ("ours", "tuned")),
        *(Case("step", side, "cone_lsrw") for side in sides),
        *(Case("step", "ours", method) for method in _ENHANCER_STEP_CONFIGS),
        *(
            Case("enhance", side, "gcart", size, dtype)
            for size in sizes
            for dtype in ("uint8", "float32")
            for side in ("ours", "tuned")
        ),
        *(
            Case("enhance", "ours", "gcart_plus", size, dtype)
            for size in (batch, photo)
            for dtype in ("uint8", "float32")
        ),
        *(Case("enhance", side, "he", batch, "float32") for side in ("ours", "plain")),
        *(Case("enhance", side, "clahe", batch, "float32") for side in ("ours", "opencv")),
        *(
            Case("enhance", side, method, photo, "uint8")
            for method in ("he", "clahe")
            for side in ("ours", "opencv")
        ),
        Case("enhance", "ours", "gcart", "largest", "uint8"),
        *(
            Case("enhance", side, "cone", size, "uint8")
            for size in sizes
            if scale.shapes[size][0] == 1
            for side in sides
        ),
        *(
            Case("enhance", "ours", method, sizes[-2], "uint8")
            for method in ("gcart_photo", "lantern", "zero_dce")
        ),
        *(Case("enhance", "ours", method, photo, "uint8") for method in ("gcart_photo", "lantern")),
        *(Case("photos", "ours", DEFAULT_ENHANCER, size) for size in ("file", "folder")),
        Case("share", "ours"),
        Case("launch", "ours"),
    ]


def get_training_size(case: Case, scale: Scale) -> tuple[int, int]:
    """Return the epoch size and the batch size. The fast recipe has larger values of both."""
    if case.size != "fast":
        return scale.training_images, scale.batch_size
    batch = load_config(["fast"]).train.batch_size
    return min(batch * math.ceil(8 * scale.training_images / batch), 50_000), batch


def get_input_shape(case: Case, scale: Scale) -> tuple[int, int, int]:
    return (1, *scale.largest_photo) if case.size == "largest" else scale.shapes[case.size]


def make_images(shape: tuple[int, int, int], dtype: str = "uint8") -> np.ndarray:
    """Return dark, noisy gradients. As in photos, neighboring pixels often have equal values."""
    count, height, width = shape
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 12, (count, height, width, 3), np.uint8)
    pixels += rng.integers(0, 90, (count, 1, 1, 3), np.uint8)
    pixels += np.linspace(0, 70, height).astype(np.uint8)[:, None, None]
    pixels += np.linspace(0, 70, width).astype(np.uint8)[:, None]
    return pixels if dtype == "uint8" else pixels / np.float32(255)


def make_labeled_images(count: int) -> tuple[np.ndarray, np.ndarray]:
    return make_images((count, 32, 32)), np.arange(count) % 10
