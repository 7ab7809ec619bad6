"""The jitted evaluation step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from gcart_jax.evaluation.step import Batch, CorruptionSelection, Counts, evaluation_step
from gcart_jax.evaluation.suites import get_suite
from tests.helpers.datasets import make_labeled_images
from tests.helpers.objectives import (
    apply_all_severities,
    predict_brightest_channel,
    wrap_in_jax_predictor,
)

PAPER = get_suite("paper")


def build_batch(count, padded_count, size=(2, 2)):
    return Batch.pad(*make_labeled_images(count, 0, size), np.arange(count), padded_count)


@pytest.mark.parametrize("chunk_size", [1, 2, 5])
def test_step_returns_predictions_and_adds_to_counts(chunk_size):
    batch = build_batch(7, 8)
    selection = CorruptionSelection.select(PAPER.values(), 3, range(5))
    images = apply_all_severities(PAPER["darken"], np.asarray(batch.pixels) / np.float32(255))
    logits = np.array([predict_brightest_channel(batch_images) for batch_images in images])
    expected = logits.argmax(-1)
    predictor = wrap_in_jax_predictor(predict_brightest_channel)
    previous = Counts(jnp.arange(5), jnp.zeros(5, int))
    predictions, counts = predictor.score_batch(batch, selection, previous, chunk_size)
    assert_array_equal(predictions.outputs, expected)
    assert_allclose(predictions.confidences, softmax(logits, -1).max(-1), rtol=1e-5)
    correct = (expected == np.asarray(batch.labels))[:, :7].sum(1)
    assert_array_equal(counts.correct, np.arange(5) + correct)


def test_chunk_size_bounds_scratch_memory():
    kernel = jnp.ones((3, 3, 3, 64))

    def apply(variables, images):
        layout = ("NHWC", "HWIO", "NHWC")
        features = jax.lax.conv_general_dilated(images, kernel, (1, 1), "SAME", None, None, layout)
        return features.max((1, 2))

    def measure_scratch_bytes(chunk_size):
        arguments = (
            build_batch(8, 8, (32, 32)),
            CorruptionSelection.select(PAPER.values(), 1, range(5)),
        )
        step = jax.jit(evaluation_step, static_argnums=(0, 1))
        lowered = step.lower(apply, chunk_size, {}, *arguments, Counts.zeros(5))
        return lowered.compile().memory_analysis().temp_size_in_bytes

    assert measure_scratch_bytes(5) > 2 * measure_scratch_bytes(1)
