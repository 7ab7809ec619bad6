"""The train/test overlap check."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.datasets.file_hashes import hash_files
from gcart_jax.datasets.metadata import read_training_images, write_training_images
from gcart_jax.datasets.overlap import TrainingImages, check_overlap, find_overlap
from gcart_jax.enhancement.datasets.crops import CropDataset
from gcart_jax.errors import OverlapError
from tests.helpers.photos import save_image


@pytest.mark.parametrize("seed", range(12))
def test_any_size_and_crop_finds_the_overlap(tmp_path, seed):
    random = np.random.RandomState(seed)
    suffix = ["png", "jpg"][seed % 2]
    paths = [
        save_image(
            random.randint(0, 256, (*random.randint(20, 300, 2), 3), np.uint8),
            tmp_path / name / f"{index}.{suffix}",
        )
        for name in "ab"
        for index in range(2)
    ]

    def hash_resized():
        size = tuple(random.randint(4, 40, 2).tolist())
        crop = random.uniform(0.5, 1)
        memory_gib = float(random.randint(2))
        config = DataConfig(str(tmp_path), size=size, crop=crop, memory_gib=memory_gib)
        return load_evaluation_split(config).hashes

    crops = CropDataset(paths, PhotosConfig(size=(16, 16), shorter_side=random.randint(16, 64)), 0)
    for training_hashes in (hash_resized(), crops.hashes, hash_files(paths)):
        is_overlap = find_overlap(hash_resized(), training_hashes[1:3])
        assert is_overlap.tolist() == [False, True, True, False]


def test_unsupervised_overlap_is_counted_and_kept_only_on_request():
    hashes = np.arange(4)[:, None]
    training_images = TrainingImages(unsupervised=np.arange(3))
    indices, count = check_overlap(hashes, training_images, "pairs", keeps_unsupervised=True)
    assert (indices.tolist(), count) == ([0, 1, 2, 3], 3)
    with pytest.raises(OverlapError, match="3 of the 4 pairs"):
        check_overlap(hashes, training_images, "pairs")


def test_metadata_round_trip_keeps_every_bit():
    hashes = np.array([1, 2**64 - 1], np.uint64)
    restored = read_training_images(write_training_images(TrainingImages(hashes[:1], hashes[1:])))
    assert_array_equal(restored.hashes, hashes, strict=True)
    assert restored.is_complete


def test_missing_metadata_gives_an_incomplete_set():
    assert not read_training_images({}).is_complete
