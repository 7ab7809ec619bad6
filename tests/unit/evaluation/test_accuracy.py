"""The accuracy loop over a split, with a jitted model and with a host model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.datasets.split import Split
from gcart_jax.errors import ModelError
from gcart_jax.evaluation.accuracy import compute_accuracies, plan_batches
from gcart_jax.evaluation.host_predictor import HostPredictor
from gcart_jax.evaluation.predictors import JaxPredictor
from gcart_jax.evaluation.suites import get_suite
from tests.helpers.datasets import CLASSES, make_labeled_images
from tests.helpers.objectives import (
    predict_brightest_channel,
    wrap_in_jax_predictor,
)

PAPER = get_suite("paper")

for_each_predictor = pytest.mark.parametrize("wrap", [wrap_in_jax_predictor, HostPredictor])


def build_split(count, size=(2, 2)):
    return Split("test", *make_labeled_images(count, 0, size), CLASSES)


@for_each_predictor
def test_padding_is_not_counted(wrap):
    predictor = wrap(lambda images: jnp.zeros((len(images), 3)).at[:, 0].set(1))
    # Padding repeats the last batch's images, which are the only correct ones.
    labels = (np.arange(1001) < 900).astype(int)
    split = Split("test", np.zeros((1001, 2, 2, 3), np.uint8), labels, CLASSES)
    clean, corruptions = compute_accuracies(predictor, split, PAPER, batch_size=256)
    assert_allclose([clean, *np.ravel(list(corruptions.values()))], [100 * 101 / 1001] * 16)


@for_each_predictor
@pytest.mark.parametrize("batch_size", [3, 50])
def test_each_accuracy_matches_its_corruption_and_severity(wrap, batch_size):
    split = build_split(50)
    images = jnp.asarray(split.pixels / 255, jnp.float32)

    def compute_accuracy(images):
        return 100 * np.mean(np.array(predict_brightest_channel(images)).argmax(-1) == split.labels)

    predictor = wrap(predict_brightest_channel)
    clean, corruptions = compute_accuracies(predictor, split, PAPER, batch_size)
    assert clean == pytest.approx(compute_accuracy(images))
    assert len(set(corruptions["darken"])) > 1
    for name, corruption in PAPER.items():
        expected = [
            compute_accuracy(corruption.apply(images, strength))
            for strength in corruption.strengths
        ]
        assert corruptions[name] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("batch_size", "severity_count", "expected"),
    [(64, 5, (5, 12)), (64, 1, (1, 50)), (4, 5, (1, 4)), (4, 6, (3, 1)), (1000, 5, (5, 100))],
)
def test_plan_batches_stays_within_batch_size(batch_size, severity_count, expected):
    assert plan_batches(build_split(100), batch_size, severity_count) == expected


def test_each_batch_takes_one_call_per_corruption_and_no_host_read(monkeypatch):
    events = []
    score_batch = JaxPredictor.score_batch
    device_get = jax.device_get
    monkeypatch.setattr(
        JaxPredictor, "score_batch", lambda *args: events.append("step") or score_batch(*args)
    )
    monkeypatch.setattr(jax, "device_get", lambda tree: events.append("read") or device_get(tree))
    compute_accuracies(wrap_in_jax_predictor(predict_brightest_channel), build_split(12), PAPER, 20)
    assert events == ["step"] * (3 * 4) + ["read"]


@for_each_predictor
def test_nonfinite_logits_raise(wrap):
    predictor = wrap(lambda images: jnp.full((len(images), 3), jnp.nan))
    with pytest.raises(ModelError, match="NaN"):
        compute_accuracies(predictor, build_split(3), {})


@pytest.mark.parametrize("shuffle", [False, True])
def test_predictions_are_in_split_order_without_padding(shuffle):
    split = build_split(11)
    collected = []
    predictor = wrap_in_jax_predictor(predict_brightest_channel)
    compute_accuracies(
        predictor, split, PAPER, 20, on_predictions=collected.append, shuffle=shuffle
    )
    (predictions,) = collected
    assert predictions.cells[:2] == [("clean", 0), ("brightness", 1)]
    assert predictions.cells[-1] == ("darken", 5)
    images = split.pixels / np.float32(255)
    for cell, factor in ((0, 1), (-5, 0.8)):
        logits = predict_brightest_channel(jnp.asarray(factor * images))
        np.testing.assert_array_equal(predictions.outputs[cell], logits.argmax(-1))
        expected = jax.nn.softmax(logits).max(-1)
        np.testing.assert_allclose(predictions.confidences[cell], expected, rtol=1e-5)
