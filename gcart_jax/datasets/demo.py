"""A generated dataset: each image has one low-contrast shape on a shaded, noisy background."""

from collections.abc import Callable

import numpy as np

from gcart_jax.datasets.split import Split

_SIDE = 32
_SEEDS_AND_COUNTS = {"train": (0, 4800), "test": (1, 600)}

# Signed distance functions, negative inside the shape, which spans about -1 to 1.
_SHAPES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "bar": lambda x, y: np.maximum(abs(x) - 1, abs(y) - 0.25),
    "cross": lambda x, y: np.maximum(np.hypot(x, y) - 1, np.minimum(abs(x), abs(y)) - 0.22),
    "disc": lambda x, y: np.hypot(x, y) - 0.85,
    "dots": lambda x, y: np.hypot(abs(x) - 0.6, y) - 0.35,
    "ring": lambda x, y: abs(np.hypot(x, y) - 0.75) - 0.18,
    "triangle": lambda x, y: np.maximum(0.866 * abs(x) + 0.5 * y, -y) - 0.5,
}


def generate_split(split: str) -> Split:
    """Generate the "train" or "test" split from a fixed seed."""
    seed, count = _SEEDS_AND_COUNTS[split]
    # NumPy keeps RandomState's stream fixed, so stored demo runs still match their data.
    random = np.random.RandomState(seed)
    labels = np.arange(count) % len(_SHAPES)
    shapes = list(_SHAPES.values())
    pixels = np.stack([_draw_image(random, shapes[label]) for label in labels])
    return Split(split, pixels, labels, tuple(_SHAPES))


def _draw_image(
    random: np.random.RandomState, shape: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    rows, columns = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    dy = rows - random.uniform(-4, 4)
    dx = columns - random.uniform(-4, 4)
    angle = random.uniform(0, 2 * np.pi)
    radius = random.uniform(7, 11)
    x = (dx * np.cos(angle) + dy * np.sin(angle)) / radius
    y = (dy * np.cos(angle) - dx * np.sin(angle)) / radius
    coverage = np.clip(0.5 - radius * shape(x, y), 0, 1)

    shading = (rows * random.uniform(-1, 1) + columns * random.uniform(-1, 1)) * 0.15 / _SIDE
    background = random.uniform(0.3, 0.7, 3) + shading[..., None]
    contrast = random.choice([-1, 1]) * random.uniform(0.12, 0.4, 3)
    image = background + coverage[..., None] * contrast + random.normal(0, 0.04, (_SIDE, _SIDE, 3))
    return np.round(255 * image.clip(0, 1)).astype(np.uint8)
