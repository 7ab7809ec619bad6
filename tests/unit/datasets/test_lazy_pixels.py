"""Splits that are streamed from disk."""

import shutil
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.bit_depth import (
    BitDepth,
)
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.sources import load_scoring_split, load_training_split
from gcart_jax.errors import GcartError
from tests.helpers import datasets
from tests.helpers.datasets import make_tiny_splits, write_class_directories
from tests.helpers.photos import save_16_bit_image, save_image

SPLITS = make_tiny_splits()


@pytest.mark.parametrize("write", [datasets.write_class_directories, datasets.write_parquet])
def test_streamed_split_equals_the_in_memory_split(write, tmp_path):
    source = str(write(tmp_path, datasets.make_tiny_splits()))
    for load in (load_training_split, load_scoring_split):
        in_memory, streamed = (
            load(DataConfig(source, 9, holdout=6, memory_gib=gib)) for gib in (1.0, 0.0)
        )
        assert isinstance(streamed.pixels, LazyPixels)
        assert streamed.fingerprint == in_memory.fingerprint
        assert_array_equal(streamed.pixels[np.array([4, 1])], in_memory.pixels[[4, 1]])


def test_file_modified_during_streaming_is_rejected(tmp_path):
    files = [
        save_image(np.zeros((4, 4, 3), np.uint8), tmp_path / name / "a.png")
        for name in ("bus", "train")
    ]
    split = load_training_split(DataConfig(str(tmp_path), memory_gib=0.0))
    assert split.classes == ("bus", "train")
    save_image(np.arange(48, dtype=np.uint8).reshape(4, 4, 3), files[1])
    with pytest.raises(GcartError, match="has changed"):
        split.pixels[:]


def test_peak_memory_does_not_grow_with_the_image_count(tmp_path):
    def measure_peak_bytes(count):
        for index in range(count):
            save_image(
                np.full((4, 4, 3), index % 256, np.uint8),
                tmp_path / f"{count}/{index % 2}/{index}.png",
            )
        tracemalloc.start()
        split = load_training_split(
            DataConfig(str(tmp_path / str(count)), size=(512, 512), memory_gib=0.01)
        )
        assert split.fingerprint
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(200) < 1.5 * measure_peak_bytes(20)


def test_one_16_bit_file_widens_a_split_in_memory_and_streamed(tmp_path):
    write_class_directories(tmp_path, SPLITS)
    shutil.rmtree(tmp_path / "test" / "dog")
    save_16_bit_image(np.full((8, 12, 3), 300, np.uint16), tmp_path / "test" / "dog" / "a.png")
    in_memory, streamed = (
        load_scoring_split(DataConfig(str(tmp_path), memory_gib=gib)) for gib in (1.0, 0.0)
    )
    assert (streamed.fingerprint, streamed.max_value) == (in_memory.fingerprint, 300)
    assert_array_equal(
        streamed.read(slice(2), BitDepth(10)), SPLITS["test"][0][:2] * np.uint16(257), strict=True
    )
    assert_array_equal(in_memory.pixels[-1], 300)
