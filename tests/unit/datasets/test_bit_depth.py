"""The white level of 16-bit images is stated, never inferred."""

import numpy as np
import pytest

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.bit_depth import BitDepth, scale_to_full_range
from gcart_jax.datasets.metadata import read_bit_depth, write_bit_depth
from gcart_jax.datasets.sensor_depth import resolve_bits
from gcart_jax.datasets.sources import load_training_split
from gcart_jax.errors import DatasetError
from tests.helpers.photos import save_16_bit_image


@pytest.mark.parametrize("seed", range(20))
def test_depth_is_stated_or_is_the_only_one_that_fits(seed):
    random = np.random.RandomState(seed)
    max_value = int(2 ** random.uniform(8, 16))
    stated_bits = random.randint(8, 17)
    assert resolve_bits(stated_bits, max_value) == stated_bits
    if max_value >= 2**14:
        assert resolve_bits(None, max_value) == 16
    else:
        with pytest.raises(DatasetError, match=r"--data\.bits 16"):
            resolve_bits(None, max_value)


def test_resizing_does_not_overshoot_the_max_value(tmp_path):
    edge = np.zeros((8, 8, 3), np.uint16)
    edge[:, 4:] = 1023
    for name in "ab":
        save_16_bit_image(edge, tmp_path / name / "a.png")
    assert load_training_split(DataConfig(str(tmp_path), size=(20, 20))).max_value == 1023


def test_metadata_round_trip_keeps_the_depth():
    for depth in (None, BitDepth(12), BitDepth(10, clips=True)):
        assert read_bit_depth(write_bit_depth(depth)) == depth


def test_value_above_white_is_clipped_for_an_earlier_release():
    image = np.full((8, 12, 3), 300, np.uint16)
    image[0, 0] = 1024
    assert scale_to_full_range(image, BitDepth(10, clips=True)).max() == 65535
