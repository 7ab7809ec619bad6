"""Checking that a pair shows one scene."""

import numpy as np
import pytest
import skimage.data

from gcart_jax.enhancement.datasets.pair_checks import is_same_scene
from tests.helpers.photos import convert_to_uint8


@pytest.mark.parametrize("seed", range(4))
def test_scene_check_tolerates_darkness_noise_and_small_offsets(seed):
    random = np.random.default_rng(seed)
    photo = skimage.data.astronaut()[:400, :400]
    other = skimage.data.coffee()[:384, :384]
    dy, dx = random.integers(0, 17, 2)
    shifted = photo[dy : dy + 384, dx : dx + 384] / 255
    night = convert_to_uint8(0.03 * shifted ** random.uniform(0.7, 2), noise=2, seed=seed)
    assert is_same_scene(night, photo[:384, :384])
    assert not is_same_scene(night, other)
    assert is_same_scene(night * 0, other)
