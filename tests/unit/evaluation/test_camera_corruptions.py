"""The camera suite's corruptions, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.evaluation.suites import get_suite
from tests.helpers.objectives import apply_all_severities

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 6, 9, 3)) / 255


def linearize(images):
    return np.where(images <= 0.04045, images / 12.92, ((images + 0.055) / 1.055) ** 2.4)


def apply_corruption(name, images):
    return np.array(apply_all_severities(get_suite("camera")[name], np.float32(images)))


def test_built_in_suites_have_expected_sizes():
    assert [len(get_suite(name)) for name in ("paper", "camera", "clean")] == [3, 6, 0]


def compute_overexposure(image, stops, is_odd):
    return linearize(image) * 2**stops


def compute_gamma(image, gamma, is_odd):
    return linearize(image ** (1 / gamma if is_odd else gamma))


def compute_color_cast(image, factor, is_odd):
    gains = [1, factor, factor * factor]
    return linearize(image) * (gains[::-1] if is_odd else gains)


def compute_low_contrast(image, factor, is_odd):
    return linearize(image * factor + (1 - factor) * image.mean((0, 1)))


@pytest.mark.parametrize(
    ("name", "strengths", "compute_light"),
    [
        ("overexposure", [0.5, 1, 1.5, 2, 2.5], compute_overexposure),
        ("gamma", [1.4, 1.8, 2.2, 2.6, 3], compute_gamma),
        ("colour_cast", [0.8, 0.65, 0.5, 0.4, 0.3], compute_color_cast),
        ("low_contrast", [0.4, 0.3, 0.2, 0.1, 0.05], compute_low_contrast),
    ],
)
def test_corruption_is_its_definition_quantized_to_8_bits(name, strengths, compute_light):
    expected_light = [
        [compute_light(image, strength, index % 2) for index, image in enumerate(IMAGES)]
        for strength in strengths
    ]
    ramp = np.linspace(0, 1, 20_001)
    levels = 255 * apply_corruption(name, IMAGES)
    assert_allclose(levels, levels.round(), atol=1e-4)
    assert_allclose(levels, 255 * np.interp(expected_light, linearize(ramp), ramp), atol=0.501)


def test_underexposure_has_documented_mean_and_variance():
    images = apply_corruption("underexposure", np.full((2, 64, 64, 3), 0.8))
    light = linearize(images).reshape(5, -1)
    expected_mean = linearize(np.array(0.8)) / 2.0 ** np.arange(2, 7)
    assert_allclose(light.mean(1), expected_mean, rtol=0.01)
    assert_allclose(light.var(1), 2e-4 * expected_mean + 1e-7, rtol=0.06)


@pytest.fixture(scope="module")
def uneven_light_stops():
    return -np.log2(linearize(apply_corruption("uneven_light", np.ones((40, 9, 9, 3)))))


def test_uneven_light_is_linear_in_stops(uneven_light_stops):
    assert_allclose(uneven_light_stops.min((2, 3, 4)), 0, atol=0.05)
    expected_maxima = np.tile([2, 3, 4, 5, 6], (40, 1))
    assert_allclose(uneven_light_stops.max((2, 3, 4)).T, expected_maxima, atol=0.05)
    assert_allclose(uneven_light_stops[0, :, 4, 4], 1, atol=0.03)


def test_uneven_light_direction_varies_between_images(uneven_light_stops):
    assert len({image.argmin() for image in uneven_light_stops[0]}) >= 4
