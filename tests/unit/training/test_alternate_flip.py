import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.training.extra_augment import alternate_flip
from tests.helpers.datasets import make_labeled_images

PIXELS, _ = make_labeled_images(200, 0, (4, 4))


@pytest.fixture(scope="module")
def epochs():
    return [np.asarray(jax.jit(alternate_flip)(PIXELS, np.int32(epoch))) for epoch in range(3)]


def test_orientation_alternates_between_epochs(epochs):
    assert_array_equal(epochs[0], epochs[1][:, :, ::-1])
    assert_array_equal(epochs[0], epochs[2])


def test_about_half_of_the_images_are_flipped_in_an_epoch(epochs):
    assert 0.4 < (epochs[0] == PIXELS).all((1, 2, 3)).mean() < 0.6
