"""The paper's corruptions against stored outputs of the authors' PyTorch code."""

from functools import partial

import jax.numpy as jnp
import pytest
from numpy.testing import assert_allclose

from gcart_jax.arrays import to_images
from gcart_jax.evaluation.suites import get_suite
from tests.helpers.objectives import apply_all_severities

assert_close = partial(assert_allclose, rtol=0, atol=5e-5)


@pytest.mark.parametrize("name", ["brightness", "contrast", "darken"])
def test_corruption_matches_pytorch(reference, name):
    images = to_images(jnp.asarray(reference["images"]))
    corruption = get_suite("paper")[name]
    expected = reference[f"corrupt/{name}"]
    assert_close(corruption.apply(images, corruption.strengths[2])[3], expected[2])
    assert_close(apply_all_severities(corruption, images)[:, 3], expected)
