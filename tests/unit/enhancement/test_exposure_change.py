"""The tolerance below which a photo or a frame counts as unchanged."""

import numpy as np
import pytest

from gcart_jax.enhancement.exposure_change import has_visible_change


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.uint8, 2), (np.uint16, 514)])
def test_one_sample_beyond_the_tolerance_is_a_visible_change(dtype, tolerance):
    before = np.zeros((300, 300, 3), dtype)
    after = before + tolerance
    assert not has_visible_change(before, after)
    assert not has_visible_change(after, before)
    after[-1, -1, -1] += 1  # This sample is not on the lattice.
    assert has_visible_change(before, after)
    assert has_visible_change(after, before)
