"""The reader of CIFAR-10-C, which has one `.npy` file for each corruption."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError, GcartError, wrap_errors

CIFAR10C_STANDARD = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
CIFAR10C_EXTRAS = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
CIFAR10_CLASSES = (
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
)
_SEVERITY_COUNT = 5


@dataclass(frozen=True)
class CIFAR10C:
    """The memory-mapped images of each corruption in a directory, and their shared labels."""

    pixels: dict[str, np.ndarray]
    labels: np.ndarray

    def split_by_severity(self, name: str) -> list[Split]:
        """Return the five row blocks of the corruption `name`, mildest severity first."""
        rows = (np.split(array, _SEVERITY_COUNT) for array in (self.pixels[name], self.labels))
        blocks = zip(*rows, strict=True)
        return [Split("CIFAR-10-C", pixels, labels, CIFAR10_CLASSES) for pixels, labels in blocks]


def open_cifar10c(directory: Path) -> CIFAR10C:
    """Memory-map and validate every file, so that an invalid one fails before any scoring.

    Args:
        directory: The directory of the `.npy` files, or its parent.

    Returns:
        The corruptions that are present.

    Raises:
        GcartError: If there are none, or a file is unreadable or has an invalid shape or dtype.
    """
    if (directory / "CIFAR-10-C").is_dir():  # The official archive extracts to this directory.
        directory /= "CIFAR-10-C"
    paths = [directory / f"{name}.npy" for name in (*CIFAR10C_STANDARD, *CIFAR10C_EXTRAS)]
    pixels = {path.stem: _memory_map(path) for path in paths if path.exists()}
    if not pixels:
        raise DatasetError(f"{directory} contains no CIFAR-10-C file, such as fog.npy.")
    labels = _memory_map(directory / "labels.npy")
    is_integer = labels.ndim == 1 and labels.dtype.kind in "iu"
    if not is_integer or not np.isin(labels, range(len(CIFAR10_CLASSES))).all():
        raise DatasetError(f"{directory / 'labels.npy'} must be a list of integers from 0 to 9.")
    for name, rows in pixels.items():
        with wrap_errors(f"Cannot use {directory / name}.npy", GcartError):
            if rows.dtype != np.uint8 or rows.ndim != 4 or rows.shape[3] != 3:
                raise DatasetError(f"it is {rows.dtype} {rows.shape}, not uint8 RGB images")
            if len(rows) % _SEVERITY_COUNT or not len(rows):
                raise DatasetError(f"its {len(rows)} rows do not divide into five severities")
            if len(rows) != len(labels):
                raise DatasetError(f"it has {len(rows)} rows, and labels.npy has {len(labels)}")
    return CIFAR10C(pixels, labels)


def _memory_map(path: Path) -> np.ndarray:
    with wrap_errors(f"Cannot read {path}", OSError, ValueError):
        return np.lib.format.open_memmap(path, "r")
