"""The simulators' image operations, against NumPy and SciPy."""

from contextlib import nullcontext

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, ndimage

from gcart_jax.ops import image_filters
from gcart_jax.runtime.dispatch import use_reference_implementations
from gcart_jax.runtime.hardware import is_cpu_backend

IMAGES = np.random.default_rng(0).uniform(-0.5, 1.5, (2, 8, 8, 3)).astype(np.float32)
GAINS = np.float32([0.5, 2]).reshape(2, 1, 1, 1)


@pytest.mark.parametrize("is_reference", [False, True])
@pytest.mark.parametrize(
    ("stage", "arguments", "expected"),
    [
        (image_filters.select_images, (GAINS > 1, IMAGES, -IMAGES), [-IMAGES[0], IMAGES[1]]),
        (image_filters.scale_images, (IMAGES, GAINS), IMAGES * GAINS),
        (image_filters.clip_images, (IMAGES,), IMAGES.clip(0, 1)),
        (image_filters.compute_gray_once, (IMAGES,), IMAGES.mean(-1, keepdims=True)),
    ],
)
def test_cpu_and_reference_stages_differ_only_in_barrier(stage, arguments, expected, is_reference):
    with use_reference_implementations() if is_reference else nullcontext():
        # A new function, so that JAX does not reuse the other implementation's trace.
        lowered = jax.jit(lambda *arrays: stage(*arrays)).lower(*arguments)
    assert ("optimization_barrier" in lowered.as_text()) == (is_cpu_backend() and not is_reference)
    assert_allclose(lowered.compile()(*arguments), expected, atol=1e-6)


def test_blur_3x3_matches_separable_convolution():
    expected = IMAGES
    for axis in (1, 2):
        expected = ndimage.convolve1d(expected, [0.2, 0.6, 0.2], axis, mode="nearest")
    assert_allclose(jax.jit(image_filters.blur_3x3)(IMAGES, 0.2), expected, atol=1e-6)


def test_jpeg_quantizes_dct_coefficients_of_gray_block():
    gray = IMAGES[..., :1]
    coefficients = np.round(fft.dctn(gray, axes=(1, 2), norm="ortho") / 0.5) * 0.5
    expected = fft.idctn(coefficients, axes=(1, 2), norm="ortho").repeat(3, -1)
    with jax.default_matmul_precision("highest"):
        actual = jax.jit(image_filters.simulate_jpeg)(gray.repeat(3, -1), 0.5)
    assert_allclose(actual, expected, atol=1e-5)
