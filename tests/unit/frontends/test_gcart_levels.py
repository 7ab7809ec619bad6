import jax
import pytest
from numpy.testing import assert_allclose

from tests.helpers.frontend_cases import FRONTENDS_BY_NAME, RANDOM_IMAGES, create_random_variables


@pytest.fixture(scope="module")
def apply_frontend():
    frontend = FRONTENDS_BY_NAME["gcart_levels"]
    variables = create_random_variables(frontend)
    return jax.jit(lambda images: frontend.apply(variables, images).images)


def test_offset_and_gain_of_low_contrast_image_are_canceled(apply_frontend):
    expected = apply_frontend(0.4 * RANDOM_IMAGES)
    assert_allclose(apply_frontend(0.3 + 0.05 * RANDOM_IMAGES), expected, atol=1e-3)


def test_gain_of_high_contrast_image_is_preserved(apply_frontend):
    difference = apply_frontend(0.9 * RANDOM_IMAGES) - apply_frontend(0.4 * RANDOM_IMAGES)
    assert abs(difference).max() > 0.05
