"""The parts that the training simulators share."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.training.simulation import RandomSampler, add_read_noise, assign_categories


def test_categories_are_consecutive_half_open_intervals():
    samples = np.float32([0, 0.2, 0.25, 0.7, 0.75]).reshape(-1, 1, 1, 1)
    masks = np.reshape(assign_categories(samples, [0.25, 0, 0.5]), (3, 5))
    assert_array_equal(masks, [[1, 1, 0, 0, 0], [0, 0, 0, 0, 0], [0, 0, 1, 1, 0]])


def test_read_noise_std_ranges_up_to_max_std():
    @jax.jit
    def add_noise(key, images):
        return add_read_noise(RandomSampler(key, images), images, max_std=0.04)

    noise = add_noise(jax.random.key(0), np.zeros((200, 16, 16, 3), np.float32))
    stds = np.std(np.asarray(noise), (1, 2, 3))
    assert stds.max() == pytest.approx(0.04, rel=0.1)
    assert np.median(stds) == pytest.approx(0.01, rel=0.3)
