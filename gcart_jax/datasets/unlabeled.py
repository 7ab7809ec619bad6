"""Loading an evaluation source whose images may have no labels."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from gcart_jax.config.schema import BUILT_IN_SOURCES, DataConfig
from gcart_jax.datasets.cache import digest_files
from gcart_jax.datasets.decoding import Resize
from gcart_jax.datasets.discovery import find_split
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.datasets.image_folder import build_encoded_split, get_split_directory
from gcart_jax.datasets.loading import decode_split
from gcart_jax.datasets.split import Split, UnlabeledSplitError
from gcart_jax.errors import wrap_errors
from gcart_jax.image_io.listing import find_images


def load_optionally_labeled_split(
    config: DataConfig, name: str, ignore_labels: bool, resize: Resize | None = None
) -> tuple[Split, bool]:
    """Load a labeled split if the source has one, and otherwise all its images as one class.

    Args:
        config: The source and the image size.
        name: "train", "validation" or "test".
        ignore_labels: Whether to treat a labeled source as unlabeled.
        resize: Overrides `config.size` and `config.crop`.

    Returns:
        The split, and whether its labels are to be used.

    Raises:
        GcartError: If the source is missing, ambiguous or unreadable.
    """
    root = Path(config.source)
    files = _list_split_images(config, name)
    if not files or (not ignore_labels and _has_labeled_split(root)):
        return load_evaluation_split(config, name, resize), not ignore_labels
    with wrap_errors(f"Cannot read {root}", OSError, ValueError):
        encoded = build_encoded_split(root, "given", files, np.zeros(len(files), int), ("",))
        split = decode_split(config, digest_files(root, files), "unlabelled", encoded.open, resize)
    return split, False


def _has_labeled_split(root: Path) -> bool:
    for name in ("test", "validation", "train"):
        with wrap_errors(f"Cannot read {root}", OSError, ValueError), suppress(UnlabeledSplitError):
            if find_split(root, name) is not None:
                return True
    return False


def _list_split_images(config: DataConfig, name: str) -> list[Path]:
    """List the images in the directory of split `name`, else of validation, else of the source."""
    root = Path(config.source)
    if config.source in BUILT_IN_SOURCES or not root.is_dir():
        return []
    directory = get_split_directory(root, name) or get_split_directory(root, "validation")
    return find_images(directory or root)
