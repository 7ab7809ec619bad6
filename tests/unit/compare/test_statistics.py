"""Paired intervals and verdicts."""

import numpy as np
import pytest

from gcart_jax.compare.statistics import (
    compute_paired_interval,
    diagnose_degenerate_model,
    summarize_hits,
)


def summarize(**hits):
    """Summarize labeled (image, cell) hits of a clean cell and one corrupted cell."""
    return summarize_hits(hits, ["dim"], [0] * len(hits), is_labeled=True)


def test_gain_without_clean_loss_is_recommended():
    reference_hits = np.tile([1, 0], (100, 1))
    assert summarize(none=reference_hits, a=reference_hits | 1)["recommended"] == "a"


def test_gain_with_clean_loss_is_not_recommended():
    hits = np.ones((100, 2), int)
    hits[:5, 0] = 0
    assert summarize(none=np.tile([1, 0], (100, 1)), a=hits)["recommended"] == "none"


def test_verdict_reports_a_significant_loss():
    hits = np.zeros((30, 2), int)
    hits[0] = 1
    verdict = summarize(none=np.ones((30, 2), int), a=hits)["verdict"]
    assert "a lowers the score: -96.7 ± " in verdict
    assert "sample is too small" not in verdict


def test_verdict_reports_a_sample_that_is_too_small():
    hits = np.ones((5, 2), int)
    assert "sample is too small" in summarize(none=hits, a=hits)["verdict"]


def test_verdict_reports_a_loss_beside_the_recommendation():
    verdict = summarize(
        none=np.tile([1, 0], (30, 1)), a=np.zeros((30, 2), int), b=np.ones((30, 2), int)
    )["verdict"]
    assert "b is recommended" in verdict
    assert "a lowers the score" in verdict


@pytest.mark.parametrize("image_count", [3, 30, 300])
def test_false_positive_rate_over_seven_methods_is_below_5_percent(image_count):
    rng = np.random.default_rng(0)
    trials = rng.choice([-1, 0, 1], (400, 7, image_count), p=[0.1, 0.8, 0.1])
    gains = [[compute_paired_interval(differences, 7) for differences in trial] for trial in trials]
    has_false_positive = [any(gain["points"] > gain["margin"] for gain in row) for row in gains]
    assert np.mean(has_false_positive) < 0.05


def test_constant_model_gets_no_recommendation():
    predictions = np.full((2, 10, 2), 3)
    result = diagnose_degenerate_model(predictions, np.ones_like(predictions), None)
    assert result["recommended"] == "none"
    assert "same class" in result["verdict"]


def test_verdict_names_adapt_only_if_no_frontend_is_recommended():
    misses = np.zeros((30, 2), int)
    assert "gcart adapt" in summarize(none=misses, a=misses)["verdict"]
    assert "gcart adapt" not in summarize(none=misses, a=misses + 1)["verdict"]
