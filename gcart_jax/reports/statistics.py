"""Paired t statistics over seeds, with Bonferroni's correction for the number of comparisons."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import scipy.stats

_SIGNIFICANCE_LEVEL = 0.05
_MIN_STANDARD_ERROR = 1e-9  # Below this, the differences are equal up to rounding error.


class PairedDifference(NamedTuple):
    """The field names are columns of differences.csv. A single pair has only a difference."""

    pairs: int
    difference: float
    margin: float | None = None
    """The half-width of the 95% interval."""
    p_value: float | None = None
    """Two-sided. None if all pairs differ by the same nonzero amount, where t is undefined."""
    comparisons: int | None = None
    corrected_margin: float | None = None
    corrected_p_value: float | None = None


def compute_paired_difference(
    scores: Sequence[float], reference_scores: Sequence[float], comparison_count: int = 1
) -> PairedDifference:
    """Compute a paired t-test and its interval.

    Args:
        scores: One score for each seed.
        reference_scores: The reference's scores, for the same seeds.
        comparison_count: The size of the family of tests that this one belongs to.

    Returns:
        The mean difference and its statistics. The corrected interval excludes 0 exactly if the
        corrected p-value is below 0.05.
    """
    differences = [a - b for a, b in zip(scores, reference_scores, strict=True)]
    pair_count, mean = len(differences), fmean(differences)
    if pair_count < 2:
        return PairedDifference(pair_count, mean)
    standard_error = stdev(differences) / math.sqrt(pair_count)
    margin, corrected_margin = (
        standard_error * float(scipy.stats.t.isf(_SIGNIFICANCE_LEVEL / 2 / count, pair_count - 1))
        for count in (1, comparison_count)
    )
    p_value = 1.0 if abs(mean) < _MIN_STANDARD_ERROR else None
    if standard_error >= _MIN_STANDARD_ERROR:
        p_value = 2 * float(scipy.stats.t.sf(abs(mean) / standard_error, pair_count - 1))
    corrected_p_value = None if p_value is None else min(1.0, p_value * comparison_count)
    return PairedDifference(
        pair_count, mean, margin, p_value, comparison_count, corrected_margin, corrected_p_value
    )


def format_interval(difference: float, margin: float | None) -> str:
    """Format a signed difference, followed by its interval if it has one."""
    if margin is None:
        return f"{difference:+z.2f}"
    return f"{difference:+z.2f} ({difference - margin:+z.1f}, {difference + margin:+z.1f})"


def format_p_value(p_value: float | None) -> str:
    if p_value is None:
        return "n/a"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
