"""Builders and assertions for the tests of losses, corruptions and the evaluation step."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose

from gcart_jax.evaluation.predictors import JaxPredictor


def assert_trees_close(actual, expected, tolerance):
    for leaf, expected_leaf in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_allclose(leaf, expected_leaf, rtol=tolerance, atol=tolerance)


def apply_all_severities(corruption, images):
    """Return `images` at each severity, along a new first axis, vmapped as in evaluation."""

    def apply_severity(images, severity):
        return corruption.apply_severity(images, jnp.arange(len(images)), severity)

    severities = np.arange(len(corruption.strengths))
    return jax.jit(jax.vmap(apply_severity, (None, 0)))(images, severities)


def predict_brightest_channel(images):
    """Return logits that favor class 0 in dark images, so that accuracy depends on darkening."""
    return images.mean((1, 2)).at[:, 0].max(0.5)


def wrap_in_jax_predictor(predict):
    return JaxPredictor(lambda variables, images: predict(images), {})
