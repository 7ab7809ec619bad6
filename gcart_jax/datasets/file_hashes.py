"""Hashing image files for the train/test overlap check."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gcart_jax.datasets.decoding import decode_image
from gcart_jax.datasets.overlap import hash_image
from gcart_jax.image_io.decode import read_file
from gcart_jax.runtime.threads import map_in_threads


def hash_files(paths: Sequence[Path]) -> np.ndarray:
    """Return the `hash_image` of each file's original pixels."""

    def hash_file(path: Path) -> int:
        return hash_image(decode_image(str(path), read_file(path)).pixels)

    return np.fromiter(map_in_threads(hash_file, paths), np.uint64)
