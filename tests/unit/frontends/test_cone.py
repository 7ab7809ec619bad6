import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.frontends.cone import EQUATIONS
from tests.helpers.photos import make_dark_photo


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("beta_gamma", (0.351320, 0.417432)),
        ("preferred", (0.232623, 0.381249)),
        ("sigmoid", (0.301453, 0.410911)),
        ("none", (0.4, 0.5)),
    ],
)
def test_equations_give_published_values(name, expected):
    equation = EQUATIONS[name]
    x = np.float32([0.1, 0.25])
    exposure_ratio = np.float32([4, 2])
    actual = jax.jit(equation.apply)(x, 1 / exposure_ratio, *equation.initial_params)
    assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["beta_gamma", "preferred", "sigmoid"])
def test_extreme_parameters_give_finite_gradients_and_preserve_black(name):
    def apply_equation(x, t, params):
        return EQUATIONS[name].apply(x, t, *params).clip(0, 1)

    value_and_gradients = jax.jit(jax.value_and_grad(apply_equation, (0, 1, 2)))
    a, b = EQUATIONS[name].initial_params
    for params in ([a, b], [3 * a, b], [a, -2.0]):
        for x, t in [(0.0, 1e-4), (1e-4, 1e-4), (0.0, 1.0), (1.0, 1.0)]:
            value, gradients = value_and_gradients(x, t, jnp.array(params))
            assert all(np.isfinite(gradient).all() for gradient in gradients)
            assert x > 0 or value == 0


def test_output_matches_definition():
    from scipy.signal import correlate

    enhancer = gcart_jax.load_enhancer("cone")
    params = jax.device_get(enhancer.variables["params"])
    x = make_dark_photo() / 255

    def apply_convolution(features, name):
        padded = np.pad(features, ((1, 1), (1, 1), (0, 0)))
        kernel = params[name]["kernel"]
        planes = [correlate(padded, kernel[..., channel], "valid") for channel in range(3)]
        return np.dstack(planes) + params[name]["bias"]

    features = apply_convolution(x, "first").clip(0)
    residual = apply_convolution(features, "middle_0")
    residual = (residual - residual.mean((0, 1))) / np.sqrt(residual.var((0, 1)) + 1e-5)
    residual = (residual * params["norms_0"]["scale"] + params["norms_0"]["bias"]).clip(0)
    logits = apply_convolution(features + residual, "last")
    k = 1 / (x + 1 / (1 + np.exp(-logits))).clip(1e-4, 1)
    a, b = params["response"]
    expected = (np.exp(b * (1 - k**a)) * x ** (k**a)).clip(0, 1)
    assert_allclose(enhancer.enhance(np.float32(x)), expected, atol=1e-4)
