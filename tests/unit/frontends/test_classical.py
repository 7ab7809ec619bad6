import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers.frontend_cases import FRONTENDS_BY_NAME

SKEWED_IMAGES = np.float32(np.random.default_rng(0).random((2, 12, 12, 3)) ** [0.3, 2, 7])
BETA_IMAGE = np.float32(np.random.default_rng(0).beta(3, 5, (1, 32, 32, 3)))


def jit_frontend(name):
    return jax.jit(lambda images: FRONTENDS_BY_NAME[name].apply({}, images).images)


def test_standardization_gives_mean_one_half_and_std_one_sixth():
    standardized = np.asarray(jit_frontend("standardise")(SKEWED_IMAGES))
    assert_allclose(standardized.mean((1, 2)), 0.5, atol=1e-5)
    assert_allclose(standardized.std((1, 2)), 1 / 6, atol=1e-4)


def test_auto_levels_maps_channel_range_to_unit_interval():
    minimum = SKEWED_IMAGES.min((1, 2), keepdims=True)
    expected = (SKEWED_IMAGES - minimum) / np.ptp(SKEWED_IMAGES, (1, 2), keepdims=True)
    assert_allclose(jit_frontend("auto_levels")(SKEWED_IMAGES), expected, atol=1e-6)


def test_equalization_gives_each_8_bit_value_a_distinct_level():
    equalize = jit_frontend("he")
    ramp = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1).repeat(3, -1)
    for images in (ramp / np.float32(255), ramp * np.float32(1 / 255)):
        assert_array_equal(np.asarray(equalize(images)) * 256, ramp + 1.0)


def test_soft_equalization_approximates_equalization():
    assert_allclose(jit_frontend("soft_he")(BETA_IMAGE), jit_frontend("he")(BETA_IMAGE), atol=0.03)


@pytest.fixture(scope="module")
def differentiate_soft_equalization():
    equalize = jit_frontend("soft_he")
    return jax.jit(lambda images, tangent: jax.jvp(equalize, (images,), (tangent,))[1])


def test_soft_equalization_gradient_flows_through_histogram(differentiate_soft_equalization):
    # Brightening all pixels shifts the histogram too, which almost cancels the change.
    derivative = differentiate_soft_equalization(BETA_IMAGE, np.ones_like(BETA_IMAGE))
    assert abs(np.asarray(derivative)).mean() < 0.2


def test_soft_equalization_gradient_flows_through_pixels(differentiate_soft_equalization):
    tangent = np.zeros_like(BETA_IMAGE)
    tangent[:, 0] = 1
    assert np.asarray(differentiate_soft_equalization(BETA_IMAGE, tangent))[:, 0].mean() > 1
