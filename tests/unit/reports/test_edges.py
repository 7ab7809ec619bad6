"""Edge metrics of charts with known distortions."""

import numpy as np
import pytest
import scipy.ndimage

from gcart_jax.reports.edges import build_edge_chart, extract_edge_profiles, measure_edge

WIDTH_PER_SIGMA = 2.563  # The 10-90% width of a step that is blurred by a unit Gaussian.


@pytest.fixture(scope="module")
def chart():
    return build_edge_chart()


@pytest.fixture(scope="module")
def blurred_chart(chart):
    return scipy.ndimage.gaussian_filter1d(chart, 2, axis=1)


def measure_chart(image, edge="sharp"):
    return measure_edge(extract_edge_profiles(image)[edge])


def test_pointwise_curve_preserves_a_sharp_edge(chart):
    expected = {"shift": 0, "width": 0.8, "overshoot": 0}
    assert measure_chart(np.sqrt(chart)) == pytest.approx(expected)


def test_soft_edge_has_the_width_of_its_gaussian(chart):
    assert measure_chart(chart, "soft")["width"] == pytest.approx(WIDTH_PER_SIGMA * 1.5, rel=0.06)


def test_translation_is_measured_as_shift(chart):
    assert measure_chart(np.roll(chart, 2, axis=1))["shift"] == pytest.approx(2)


def test_blur_is_measured_as_width(blurred_chart):
    assert measure_chart(blurred_chart)["width"] == pytest.approx(WIDTH_PER_SIGMA * 2, rel=0.05)


def test_unsharp_masking_is_measured_as_overshoot(chart, blurred_chart):
    assert measure_chart(2 * chart - blurred_chart)["overshoot"] == pytest.approx(40, abs=1)
