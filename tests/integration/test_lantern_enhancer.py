"""Lantern with its built-in weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from tests.helpers.photos import convert_to_uint8, make_scene


def run_lantern(pixels):
    return gcart_jax.enhance(pixels, "lantern")


@pytest.mark.parametrize("exposure", [0.04, 0.1, 0.25])
def test_gain_adapts_to_exposure(exposure):
    enhanced = run_lantern(convert_to_uint8(exposure * make_scene(), 1.5))
    assert 0.4 < enhanced.mean() / 255 < 0.56


@pytest.mark.parametrize("exposure", [0.04, 0.1, 0.25])
def test_amplified_noise_is_removed(exposure):
    noisy = convert_to_uint8(exposure * make_scene(), 1.5)
    enhanced = run_lantern(noisy)
    expected = run_lantern(convert_to_uint8(exposure * make_scene()))
    amplified_noise = 1.5 * enhanced.mean() / noisy.mean()
    assert (enhanced - expected.astype(float)).std() < 0.4 * amplified_noise


def test_well_exposed_photo_is_unchanged():
    for photo in (
        convert_to_uint8(make_scene(), 3),
        convert_to_uint8(make_scene() * 0.392 / make_scene().mean()),
    ):
        assert_array_equal(run_lantern(photo), photo)


@pytest.mark.parametrize("mean_level", [0.2, 0.25, 0.3, 0.35])
def test_dim_photo_reaches_well_exposed_level(mean_level):
    assert (
        run_lantern(convert_to_uint8(make_scene() * mean_level / make_scene().mean())).mean()
        > 0.38 * 255
    )


def test_black_photo_stays_black():
    assert not run_lantern(np.zeros((48, 64, 3), np.uint8)).any()


def test_gain_is_limited_to_max_gain():
    x = 5 / 255
    expected_mean = 255 * (0.9 * 50 * x / (1 + 49 * x) + 0.1 * x)
    enhanced = run_lantern(convert_to_uint8(np.full((48, 64, 3), x), 1))
    assert enhanced.mean() == pytest.approx(expected_mean, abs=2)
    assert enhanced.std() < 4


@pytest.fixture(scope="module")
def night_photo():
    """A dark scene with an orange light and two gray lights."""
    photo = convert_to_uint8(0.06 * make_scene(), 1)
    photo[5:15, 5:15] = 230, 140, 40
    photo[30:40, 5:15] = 150
    photo[30:40, 40:50] = 200
    return photo


def test_lights_do_not_limit_gain(night_photo):
    assert np.median(run_lantern(night_photo)) > 5 * np.median(night_photo)


def test_lights_keep_hue(night_photo):
    orange = run_lantern(night_photo)[10, 10]
    assert_allclose(orange / orange[0], np.array([230, 140, 40]) / 230, atol=0.02)


def test_lights_are_not_clipped(night_photo):
    enhanced = run_lantern(night_photo)
    assert enhanced.min(-1).max() < 250
    assert enhanced[35, 45, 1] > enhanced[35, 10, 1] + 5
