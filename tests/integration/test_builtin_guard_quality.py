"""The built-in guard's weights on a real photo."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.data import coffee

import gcart_jax


@pytest.fixture(scope="module")
def clean_photo():
    return np.float32(coffee()[::3, ::3] / 255)


@pytest.mark.parametrize("corruption", ["underexposure", "low_contrast", "uneven_light"])
def test_guard_reduces_the_error_of_a_corrupted_photo(clean_photo, corruption):
    corrupted_photo = gcart_jax.corrupt(clean_photo, corruption, 4)
    restored_photo = gcart_jax.enhance(corrupted_photo, "guard")
    error_before = abs(corrupted_photo - clean_photo).mean()
    assert abs(restored_photo - clean_photo).mean() < 0.7 * error_before


def test_guard_keeps_the_mean_of_a_clean_photo(clean_photo):
    assert_allclose(gcart_jax.enhance(clean_photo, "guard").mean(), clean_photo.mean(), atol=0.03)
