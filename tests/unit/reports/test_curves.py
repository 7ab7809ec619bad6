"""Statistics of tone curves with known shapes."""

import numpy as np
import pytest

from gcart_jax.reports.curves import measure_curves

LEVELS = np.linspace(0, 1, 256)


def test_non_monotonic_and_out_of_range_curves_are_counted():
    curves = np.array([LEVELS**2, LEVELS**2, 4 * LEVELS * (1 - LEVELS), 1.1 * LEVELS])
    metrics = measure_curves(curves)
    assert (metrics["falling_percent"], metrics["outside_percent"]) == (25, 25)


def test_slopes_of_the_square_function():
    assert list(measure_curves(LEVELS**2).values()) == pytest.approx([1 / 3, 1, 5 / 3, 0, 0])
