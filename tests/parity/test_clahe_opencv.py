"""CLAHE against OpenCV's."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.config.classifier_frontends import CLAHEConfig
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.enhancement.tiling.whole_image import enhance_batch


@pytest.mark.parametrize("enhance", [enhance_images, enhance_batch], ids=["tiled", "whole"])
@pytest.mark.parametrize(
    ("size", "grid_shape", "clip_limit"),
    [
        *((size, grid, 2) for size in [(32, 32), (30, 45)] for grid in [(8, 8), (2, 4), (1, 1)]),
        ((1, 1), (8, 8), 2),
        ((3, 50), (8, 8), 2),
        ((400, 600), (8, 8), 2),
        ((401, 600), (3, 5), 40),
    ],
)
def test_clahe_is_within_one_level_of_opencv(size, grid_shape, clip_limit, enhance):
    pixels = (255 * np.random.default_rng(0).beta([1, 2, 30], 5, (*size, 3))).astype(np.uint8)
    opencv_clahe = cv2.createCLAHE(clip_limit, grid_shape[::-1])
    expected = np.dstack([opencv_clahe.apply(channel) for channel in cv2.split(pixels)])
    frontend = CLAHEConfig(float(clip_limit), grid_shape).build()
    actual = np.asarray(enhance(frontend, {}, pixels[None]))[0]
    assert_allclose(actual, expected.astype(int), atol=1)
    assert (actual == expected).mean() > 0.99
