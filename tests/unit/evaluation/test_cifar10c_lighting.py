"""The `cifar10c_lighting` suite, against CIFAR-10-C's definitions in float64."""

import numpy as np
import pytest
from skimage import color, data

from gcart_jax.evaluation.suites import get_suite
from tests.helpers.objectives import apply_all_severities


def brighten(image, offset):
    hsv = color.rgb2hsv(image)
    hsv[..., 2] = (hsv[..., 2] + offset).clip(0, 1)
    return color.hsv2rgb(hsv)


def reduce_contrast(image, factor):
    mean = image.mean((0, 1), keepdims=True)
    return (image - mean) * factor + mean


@pytest.mark.parametrize(
    ("name", "corrupt", "strengths"),
    [
        ("brightness", brighten, [0.05, 0.1, 0.15, 0.2, 0.3]),
        ("contrast", reduce_contrast, [0.75, 0.5, 0.4, 0.3, 0.15]),
    ],
)
def test_suite_matches_the_truncated_float64_images(name, corrupt, strengths):
    gray_levels = np.arange(32 * 32 * 3).reshape(32, 32, 3) // 12
    pixels = np.stack([data.astronaut()[::16, ::16], gray_levels])
    expected = [
        [np.uint8(255 * corrupt(image / 255, strength).clip(0, 1)) for image in pixels]
        for strength in strengths
    ]
    corruption = get_suite("cifar10c_lighting")[name]
    levels = 255 * np.asarray(apply_all_severities(corruption, np.float32(pixels / 255)))
    differences = abs(levels - np.array(expected))
    assert differences.max() < 1.001
    assert (differences > 0.001).mean() < 0.003
