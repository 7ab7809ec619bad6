from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.ops.cpu.convolution import convolve_cpu


@pytest.mark.parametrize(
    ("shape", "kernel_shape", "stride"),
    [
        ((3, 8, 12, 32), (3, 3, 32, 40), 1),
        ((2, 9, 7, 33), (3, 3, 33, 3), 1),
        ((67, 16, 16, 32), (3, 3, 32, 8), 1),
        ((2, 16, 8, 32), (3, 3, 32, 8), 2),
        ((2, 9, 19, 32), (3, 3, 32, 8), 2),
        ((1, 1, 2, 32), (3, 3, 32, 8), 2),
        ((1, 1, 1, 32), (3, 3, 32, 32), 1),
        ((2, 5, 8, 3), (3, 3, 3, 5), 1),
        ((2, 5, 8, 3), (3, 3, 3, 3), 1),
        ((2, 9, 8, 4), (3, 3, 4, 5), 2),
        ((2, 10, 9, 4), (3, 3, 4, 5), 3),
        ((2, 9, 8, 4), (1, 1, 4, 5), 2),
        ((2, 5, 8, 4), (3, 3, 1, 4), 1),
        ((2, 5, 8, 4), (3, 3, 2, 4), 1),
        ((2, 9, 8, 3), (7, 7, 3, 5), 2),
    ],
)
def test_cpu_convolution_matches_reference_outputs_and_gradients(shape, kernel_shape, stride):
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(array_shape, np.float32) for array_shape in (shape, kernel_shape)]
    geometry = (stride, stride), [(kernel_shape[0] // 2,) * 2] * 2
    options = {
        "dimension_numbers": ("NHWC", "HWIO", "NHWC"),
        "feature_group_count": shape[3] // kernel_shape[2],
    }

    def compute_outputs_and_gradients(convolution, *inputs):
        def convolve(features, kernel):
            return convolution(features, kernel, *geometry, **options)

        with jax.default_matmul_precision("highest"):
            output, backward = jax.vjp(convolve, *inputs)
            cotangent = jnp.sin(jnp.arange(output.size)).reshape(output.shape)
            return convolve(*inputs), output, *backward(cotangent)

    actual, expected = (
        jax.jit(partial(compute_outputs_and_gradients, convolution))(*inputs)
        for convolution in (convolve_cpu, jax.lax.conv_general_dilated)
    )
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert_allclose(actual_array, expected_array, atol=2e-5 * abs(expected_array).max())
