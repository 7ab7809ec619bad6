"""The paired scores and the verdict of `gcart adapt`."""

import numpy as np
import pytest

from gcart_jax.compare.adaptation.scoring import ScoringSet, build_verdict, summarize_predictions

IMAGE_COUNT = 200
CAMERA_CELL_COUNT = 31


def summarize(suite, original_count, adapted_count, is_labeled=True):
    """Summarize two models that predict the correct output, 0, for their first images."""
    cell_count = CAMERA_CELL_COUNT if suite == "camera" else 1
    original, adapted = (
        np.tile(np.arange(IMAGE_COUNT)[:, None] >= count, cell_count).astype(int)
        for count in (original_count, adapted_count)
    )
    expected_outputs = np.zeros(IMAGE_COUNT, int) if is_labeled else None
    scoring_set = ScoringSet(None, suite, 0, expected_outputs=expected_outputs)
    return summarize_predictions(original, adapted, scoring_set)


@pytest.mark.parametrize(
    ("adapted_count", "is_better", "phrase"),
    [(120, True, "is better"), (101, False, "is no better"), (80, False, "is worse")],
)
def test_night_images_decide_the_verdict(adapted_count, is_better, phrase):
    night = summarize("clean", 100, adapted_count)
    assert night["adapted"]["clean_gain"]["points"] == pytest.approx((adapted_count - 100) / 2)
    result = build_verdict(summarize("camera", 100, 150), night)
    assert result["is_better"] == is_better
    assert f"{phrase} on the night images" in result["verdict"]


def test_the_suite_decides_without_night_images():
    result = build_verdict(summarize("camera", 100, 100), None)
    assert not result["is_better"]
    assert "no better under the camera suite" in result["verdict"]
    assert "at night was not measured" in result["verdict"]


def test_a_daytime_loss_is_reported_beside_a_night_gain():
    result = build_verdict(summarize("camera", 100, 80), summarize("clean", 100, 150))
    assert "worse on clean daytime photos: -10.0" in result["verdict"]


def test_unlabeled_scores_are_agreement_with_the_original():
    day = summarize("camera", 100, 80, is_labeled=False)
    assert (day["original"]["clean"], day["adapted"]["clean"]) == (100, 90)
    assert "changes 10% of the predictions" in build_verdict(day, None)["verdict"]
