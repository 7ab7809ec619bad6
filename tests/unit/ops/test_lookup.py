import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcart_jax.ops.lookup import cumulative_sum, prevent_table_fusion


@pytest.mark.parametrize("length", [7, 24, 256])
def test_cumulative_sum_matches_numpy(length):
    values = np.random.default_rng(0).random((2, 3, length), np.float32)
    assert_allclose(jax.jit(cumulative_sum)(values), values.cumsum(-1), rtol=1e-5)


def test_prevent_table_fusion_changes_no_value():
    tables = np.random.default_rng(0).random((6, 256), np.float32)
    assert_array_equal(jax.jit(prevent_table_fusion)(tables), tables)
