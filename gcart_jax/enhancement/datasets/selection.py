"""Selecting the training photos, the holdout pairs and the test pairs of an enhancer's run."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.config.schema import BUILT_IN_SOURCES
from gcart_jax.enhancement.datasets.pair_checks import confirm_roles
from gcart_jax.enhancement.datasets.pairs import find_pairs, separate_references
from gcart_jax.enhancement.datasets.training_files import list_training_files
from gcart_jax.errors import DatasetError

_log = logging.getLogger(__name__)

_HOLDOUT_BLOCK_COUNT = 4


def list_training_photos(config: PhotosConfig) -> list[Path]:
    """Return the photos under `data.source`, without references and without the holdout."""
    root = get_source_directory(config, "photos")
    held_out = {dark for dark, _ in find_holdout_pairs(config).values()}
    paths, pair_sets = separate_references(root, list_training_files(root)[0])
    confirm_roles(pair_sets)
    if pair_sets:
        _log.info("This objective trains on the inputs, without their references.")
    if not paths:
        raise DatasetError(f"{root} contains only references.")
    return [path for path in paths if path not in held_out]


def find_test_pairs(config: PhotosConfig) -> dict[str, tuple[Path, Path]]:
    """Return the pairs in `data.test_source`, or none if that is unset."""
    if config.test_source is None:
        return {}
    if not Path(config.test_source).is_dir():
        raise DatasetError(f"data.test_source is {config.test_source}, which is not a directory.")
    pairs = find_pairs(Path(config.test_source))
    if not pairs:
        raise DatasetError(
            "data.test_source must contain pairs, in directories such as low/ and high/, but "
            f"{config.test_source} contains none."
        )
    return pairs


def find_holdout_pairs(config: PhotosConfig) -> dict[str, tuple[Path, Path]]:
    """Return `data.holdout` of the source's pairs, in evenly spaced blocks of consecutive names.

    Consecutive photos often show one scene, so single pairs would share theirs with training.
    """
    if not config.holdout:
        return {}
    pairs = find_pairs(get_source_directory(config, "pairs"))
    if len(pairs) <= config.holdout:
        raise DatasetError(
            f"data.holdout is {config.holdout}, but {config.source} contains {len(pairs)} pairs. "
            "It needs more, in directories such as low/ and high/."
        )
    items = list(pairs.items())
    ranks = np.arange(config.holdout)
    block_indices = ranks * _HOLDOUT_BLOCK_COUNT // config.holdout
    skipped_counts = block_indices * (len(pairs) - config.holdout) // _HOLDOUT_BLOCK_COUNT
    return dict(items[index] for index in ranks + skipped_counts)


def get_source_directory(config: PhotosConfig, expected_contents: str) -> Path:
    """Return `data.source`, which must be a directory. `expected_contents` is for the error."""
    if config.source in BUILT_IN_SOURCES or not Path(config.source).is_dir():
        raise DatasetError(
            f"This enhancer trains on a directory of {expected_contents}, but {config.source} is "
            "not a directory. Pass one as --data.source."
        )
    return Path(config.source)


def select_evenly_spaced(photos: Any, limit: int | None) -> Any:
    """Return at most `limit` evenly spaced items of a list or an array, as the same type."""
    if not limit or limit >= len(photos):
        return photos
    rows = np.arange(limit) * len(photos) // limit
    return photos[rows] if isinstance(photos, np.ndarray) else [photos[row] for row in rows]
