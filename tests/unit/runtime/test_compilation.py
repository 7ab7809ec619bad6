import numpy as np

from gcart_jax.runtime.compilation import jit_with_options
from tests.helpers.executables import count_live_executables


def test_executables_for_old_shapes_are_freed():
    double = jit_with_options(shape_argument_index=0)(lambda array: 2 * array)
    initial_count = count_live_executables()
    for size in range(1, 41):
        assert np.asarray(double(np.ones(size))).sum() == 2 * size
    assert count_live_executables() <= initial_count + 17
