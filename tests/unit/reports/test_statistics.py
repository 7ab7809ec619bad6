"""Paired tests over seeds, and corruption errors."""

import pytest
import scipy.stats

from gcart_jax.reports.corruption_errors import compute_corruption_errors
from gcart_jax.reports.statistics import compute_paired_difference

SCORES = [71.0, 74.5, 73.0]
REFERENCE_SCORES = [70.0, 72.0, 71.5]


def test_paired_difference_matches_scipy_before_and_after_correction():
    entry = compute_paired_difference(SCORES, REFERENCE_SCORES, comparison_count=4)
    expected = scipy.stats.ttest_rel(SCORES, REFERENCE_SCORES)
    for margin, level in ((entry.margin, 0.95), (entry.corrected_margin, 1 - 0.05 / 4)):
        interval = entry.difference - margin, entry.difference + margin
        assert interval == pytest.approx(tuple(expected.confidence_interval(level)))
    p_values = entry.p_value, entry.corrected_p_value
    assert p_values == pytest.approx((expected.pvalue, 4 * expected.pvalue))


def test_corrected_p_value_is_at_most_one():
    assert compute_paired_difference(SCORES, REFERENCE_SCORES, 100).corrected_p_value == 1


@pytest.mark.parametrize(
    ("scores", "reference_scores", "expected"),
    [([1.0], [0.0], None), ([70.3, 80.3], [70.2, 80.2], None), ([1.0, 2.0], [1.0, 2.0], 1)],
)
def test_p_value_without_variance(scores, reference_scores, expected):
    assert compute_paired_difference(scores, reference_scores).corrected_p_value == expected


def test_corruption_errors_divide_sums_over_severities():
    result = {"clean": 90, "corruptions": {"fog": [80, 60], "snow": [70, 70]}}
    references = [
        {"clean": 80, "corruptions": {"fog": [70, 10], "snow": [80, 80]}},
        {"clean": 80, "corruptions": {"fog": [70, 50], "snow": [90, 90]}},
    ]
    errors = compute_corruption_errors(result, references)
    assert errors["fog"] == pytest.approx((30, 100 * 30 / 50, 100 * 20 / 30))
    assert errors["snow"] == (30, 200, None), "the reference does not degrade under snow"


def test_relative_error_needs_clean_accuracy():
    result = {"clean": None, "corruptions": {"fog": [80]}}
    assert compute_corruption_errors(result, [result])["fog"] == (20, 100, None)
