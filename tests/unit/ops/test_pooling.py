import jax
import numpy as np
from numpy.testing import assert_allclose

from gcart_jax.ops.pooling import max_pool_nonnegative
from tests.helpers.random_classifiers import run_reference


def test_cpu_pooling_matches_reference():
    features = np.random.default_rng(0).random((2, 9, 8, 4), np.float32)
    expected = run_reference(max_pool_nonnegative, features)
    assert expected.shape == (2, 5, 4, 4)
    assert_allclose(jax.jit(max_pool_nonnegative)(features), expected)
