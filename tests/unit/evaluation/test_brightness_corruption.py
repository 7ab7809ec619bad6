"""The brightness corruption's edge case."""

import jax
import numpy as np
from numpy.testing import assert_allclose

from gcart_jax.evaluation.corruptions import adjust_brightness


def test_brightness_maps_black_to_gray():
    black = np.zeros((1, 1, 1, 3), np.float32)
    assert_allclose(jax.jit(lambda images: adjust_brightness(images, 0.3))(black), 0.3)
