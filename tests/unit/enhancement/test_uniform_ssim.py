"""The SSIM with a uniform window, which CONE's paper reports."""

import pytest
from skimage.metrics import structural_similarity

from gcart_jax.enhancement.metrics import compute_quality_metrics
from tests.helpers.photos import make_scene


def test_uniform_ssim_matches_scikit_image_default():
    output = make_scene(seed=0)
    reference = make_scene(seed=1)
    scores = compute_quality_metrics(output, reference)
    expected = structural_similarity(reference, output, data_range=1, channel_axis=-1)
    assert scores["ssim_uniform"] == pytest.approx(expected)
    assert abs(scores["ssim"] - expected) > 0.005
