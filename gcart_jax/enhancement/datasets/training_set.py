"""Opening the training set that an enhancer's objective needs."""

import logging
from dataclasses import replace

import numpy as np

from gcart_jax.config.enhancer import EnhancerConfig
from gcart_jax.datasets.file_hashes import hash_files
from gcart_jax.datasets.overlap import find_overlap
from gcart_jax.enhancement.datasets import panoramas
from gcart_jax.enhancement.datasets.crops import CropDataset
from gcart_jax.enhancement.datasets.pair_checks import (
    confirm_roles,
)
from gcart_jax.enhancement.datasets.pairs import list_pair_sets
from gcart_jax.enhancement.datasets.scenes import PairedDataset, Scene
from gcart_jax.enhancement.datasets.selection import (
    find_holdout_pairs,
    find_test_pairs,
    get_source_directory,
    list_training_photos,
    select_evenly_spaced,
)
from gcart_jax.enhancement.datasets.training_files import list_training_files
from gcart_jax.enhancement.datasets.whole_photos import WholePhotoDataset
from gcart_jax.enhancement.training.camera import SceneKind
from gcart_jax.errors import ConfigError, DatasetError, OverlapError

_log = logging.getLogger(__name__)


def open_training_photos(config: EnhancerConfig, images: np.ndarray | None = None) -> CropDataset:
    """Open the training set, without the holdout and without duplicates of the test photos.

    Args:
        config: The run's config. Its objective and `data.size` select the type of dataset.
        images: NHWC photos that replace `data.source`.

    Returns:
        Pairs for the paired objective. Otherwise crops, or whole photos without `data.size`.

    Raises:
        GcartError: If no photo remains, or the source is ambiguous, unreadable or unsuitable.
    """
    test_files = [file for pair in find_test_pairs(config.data).values() for file in pair]
    dataset = _open_source(config, images)
    if not test_files:
        return dataset
    rows = np.flatnonzero(~find_overlap(dataset.hashes, hash_files(test_files))).tolist()
    if len(rows) == len(dataset.photos):
        return dataset
    if not rows:
        raise OverlapError(
            f"Every training photo is also in data.test_source, {config.data.test_source}."
        )
    _log.info(
        "Excluded %d photos that are also in data.test_source.", len(dataset.photos) - len(rows)
    )
    photos = (
        dataset.photos[rows]
        if isinstance(dataset.photos, np.ndarray)
        else [dataset.photos[row] for row in rows]
    )
    return replace(dataset, photos=photos)


def _open_source(config: EnhancerConfig, images: np.ndarray | None) -> CropDataset:
    if images is not None and config.data.holdout:
        raise ConfigError("data.holdout needs a directory of pairs, but the data is an array.")
    if config.objective != "paired":
        photos = list_training_photos(config.data) if images is None else images
        if not len(photos):
            raise DatasetError("The data contains no photos.")
        photos = select_evenly_spaced(photos, config.data.train_limit)
        if config.data.size is None:
            return WholePhotoDataset(photos, config.data, config.seed, config.train.batch_size)
        dataset = CropDataset(photos, config.data, config.seed)
        if config.objective == "guard":
            dataset.check_exposure()
        return dataset
    if images is not None:
        raise ConfigError("The paired objective reads files. Pass their directory as data.")
    return _open_paired_dataset(config)


def _open_paired_dataset(config: EnhancerConfig) -> PairedDataset:
    root = get_source_directory(config.data, "pairs, well-exposed photos or panoramas")
    files, excluded = list_training_files(root)
    pair_sets = list_pair_sets(root, excluded)
    training_files = set(files)
    confirm_roles(pair_sets)
    pairs = [pair for pair_set in pair_sets for pair in pair_set.pairs.values()]
    held_out = set(find_holdout_pairs(config.data).values())
    scenes = [
        Scene(SceneKind.PAIR, *pair)
        for pair in pairs
        if pair not in held_out and training_files.issuperset(pair)
    ]
    paired = {file for pair in pairs for file in pair}
    for file in files:
        if file.suffix.lower() == panoramas.SUFFIX:
            scenes += [
                Scene(SceneKind.PANORAMA, file, file, view) for view in range(panoramas.VIEW_COUNT)
            ]
        elif file not in paired:
            scenes.append(Scene(SceneKind.FINISHED, file, file))
    scenes = [scene for scene in scenes if config.data.shares[scene.kind]]
    if not scenes:
        raise DatasetError(
            f"{root} contains no pairs or other photos with a nonzero weight in data.shares."
        )
    dataset = PairedDataset(
        select_evenly_spaced(scenes, config.data.train_limit), config.data, config.seed
    )
    dataset.check_scenes()
    return dataset
