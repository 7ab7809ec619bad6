"""Record the built-in runs under results/built_in, with their accuracy on CIFAR-10.1."""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from gcart_jax.cli.main import main as run_gcart
from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.datasets.cifar10c import CIFAR10_CLASSES
from reproduce.records import RESULTS_ROOT, save_record
from reproduce.tables import CIFAR_10_1_SOURCE


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduce.built_in", description=__doc__)
    parser.add_argument("cifar10_1", type=Path, help="The directory of cifar10.1_v6_*.npy.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, CIFAR_10_1_SOURCE)
        write_image_directories(arguments.cifar10_1, source / "test")
        for name, path in list_built_in_runs().items():
            run = shutil.copytree(path, Path(directory, name))  # The package is not written to.
            if status := run_gcart(
                ["eval", f"--run={run}", "--suite=clean", f"--data.source={source}"]
            ):
                raise SystemExit(status)
            print(f"Saved {save_record(run, RESULTS_ROOT / 'built_in')}")


def write_image_directories(npy_directory: Path, output_directory: Path) -> None:
    """Write CIFAR-10.1 v6 as one directory of PNG files for each class."""
    images, labels = (
        np.load(npy_directory / f"cifar10.1_v6_{part}.npy") for part in ("data", "labels")
    )
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        class_directory = output_directory / CIFAR10_CLASSES[label]
        class_directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(class_directory / f"{index:04}.png")


if __name__ == "__main__":
    main()
