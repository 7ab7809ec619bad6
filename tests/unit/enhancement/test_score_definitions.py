"""PSNR, SSIM and the tone checks against values computed by hand."""

import numpy as np
import pytest

from gcart_jax.enhancement.metrics import compute_quality_metrics
from gcart_jax.enhancement.tone_checks import compute_tone_metrics, list_failed_checks


def test_psnr_and_ssim_of_flat_images_match_closed_form():
    scores = compute_quality_metrics(np.full((16, 16, 3), 0.25), np.full((16, 16, 3), 0.5))
    assert scores["psnr"] == pytest.approx(12.04, abs=0.005)
    assert scores["ssim"] == pytest.approx((2 * 0.25 * 0.5 + 1e-4) / (0.25**2 + 0.5**2 + 1e-4))


def test_tone_checks_match_definitions():
    pixels = np.arange(100, dtype=np.uint8).reshape(10, 10, 1).repeat(3, -1)
    measurements = compute_tone_metrics(pixels, 2 * pixels + np.uint8([0, 0, 30]))
    expected = {"black": 19.9, "shadow_colour": 30, "subject": 204.04, "lift": 109 / 49.5}
    assert measurements == pytest.approx(expected, abs=1e-3)
    assert list_failed_checks(measurements) == ["shadow_colour"]
