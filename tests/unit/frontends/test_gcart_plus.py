"""GC-ART+'s guarantees for any weights, and the fixed normalizations that it is compared with."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcart_jax.config.loading import load_config
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.reports.costs import count_parameters
from gcart_jax.reports.curves import sample_curves
from tests.helpers.frontend_cases import FRONTENDS_BY_NAME, get_variable_shapes

KEY = jax.random.key(0)
GCART_PLUS = load_config(["gcart_plus"]).frontend.build()
apply_gcart_plus = jax.jit(GCART_PLUS.apply)
initialize_gcart_plus = jax.jit(GCART_PLUS.init_with_output)


def create_case(seed):
    """Return weights of a scale from 1e-2 to 1e5, and images from flat to full-range."""
    rng = np.random.default_rng(seed)
    scale = 10.0 ** (seed % 8 - 2)
    variables = jax.tree.map(
        lambda leaf: np.float32(scale * rng.normal(size=leaf.shape)),
        get_variable_shapes(GCART_PLUS),
    )
    contrast = np.array([0, 0, 0, 0.002, 0.02, 0.3, 1, 1]).reshape(-1, 1, 1, 1)
    offset = np.array([0, 1, 0.4, 0, 0.9, 0.1, 0, 0]).reshape(-1, 1, 1, 1)
    noise = rng.random((8, 12, 12, 3)) ** rng.uniform(0.2, 8, (8, 1, 1, 3))
    return variables, np.float32(offset + contrast * noise)


def test_parameter_count_is_1188():
    assert count_parameters(GCART_PLUS) == 1188


@pytest.mark.parametrize("seed", range(16))
def test_curve_is_finite_monotonic_and_in_range(seed):
    curves, outputs = map(np.asarray, sample_curves(GCART_PLUS, *create_case(seed)))
    for values in (curves, outputs):
        assert ((values >= 0) & (values <= 1)).all()
    assert (np.diff(curves) > -1e-5).all()
    assert (curves[..., -1] > curves[..., 0]).all()


@pytest.mark.parametrize("seed", range(8))
def test_output_is_pointwise_curve_of_each_channel(seed):
    variables, images = create_case(seed)
    images = np.round(255 * images) / 255
    curves, _ = sample_curves(GCART_PLUS, variables, images)
    levels = np.round(255 * images).astype(int).reshape(8, -1, 3).swapaxes(1, 2)
    expected = np.take_along_axis(np.asarray(curves), levels, -1).swapaxes(1, 2)
    actual = np.asarray(apply_gcart_plus(variables, images).images)
    assert_allclose(actual.reshape(8, -1, 3), expected, atol=1e-3)


def test_output_matches_equations():
    variables, images = create_case(2)
    variables = jax.tree.map(lambda weight: weight / 2, variables)
    hidden = variables["params"]["hypernetwork"]["hidden"]
    output = variables["params"]["hypernetwork"]["output"]
    x = images[-1].astype(float).reshape(-1, 3).T
    z = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.002**2)
    h = np.eye(16)[abs(z[..., None] - np.linspace(-3, 3, 16)).argmin(-1)].mean(1)
    features = np.hstack([h, np.tile(h.mean(0), (3, 1))])
    activations = np.maximum(features @ hidden["kernel"] + hidden["bias"], 0)
    p = activations @ output["kernel"] + output["bias"]
    s = np.tanh(p.T[0, :, None])
    g, a, b = np.exp(1.5 * np.tanh(p.T[1:, :, None]))
    u = g * (z - s)
    t = 0.5 + u / (2 * np.sqrt(u**2 + 9))
    y = t * (t + a * (1 - t)) / (t * (t + a * (1 - t)) + (1 - t) * (1 - t + b * t))
    actual = np.asarray(apply_gcart_plus(variables, images).images)[-1]
    assert_allclose(actual.reshape(-1, 3).T, y, atol=1e-4)


@pytest.mark.parametrize("shape", [(256, 19, 23), (3, 400, 401)])
def test_all_flat_images_give_same_output(shape):
    colors = np.random.default_rng(0).integers(0, 256, (shape[0], 1, 1, 3), np.uint8)
    variables, _ = create_case(2)
    enhanced = enhance_images(GCART_PLUS, variables, np.broadcast_to(colors, (*shape, 3)))
    assert np.ptp(enhanced) <= 1


@pytest.mark.parametrize("name", ["gcart_plus", "standardise", "auto_levels"])
def test_per_channel_gain_and_offset_are_canceled(name):
    apply = jax.jit(FRONTENDS_BY_NAME[name].apply)
    variables, images = create_case(2)
    variables = variables if name == "gcart_plus" else {}
    images = images[-2:]
    expected = np.asarray(apply(variables, images).images)
    actual = apply(variables, images * np.float32([0.3, 0.6, 0.9]) + 0.05).images
    assert_allclose(expected, actual, atol=0.02)
    assert expected.std() > 0.05


def test_gain_is_limited_on_faint_noise():
    noise = np.float32(np.random.default_rng(0).normal(0, 1e-4, (8, 12, 12, 3)))
    enhanced, _ = initialize_gcart_plus(KEY, 0.02 + noise)
    gain = np.asarray(enhanced.images).std() / noise.std()
    assert gain == pytest.approx(1 / (6 * 0.002), rel=0.05)


def test_hidden_width_0_gives_initial_curve_without_parameters():
    frontend = load_config(["gcart_plus"], {"frontend.hidden_width": 0}).frontend.build()
    _, images = create_case(0)
    assert count_parameters(frontend) == 0
    expected, _ = initialize_gcart_plus(KEY, images)
    assert_array_equal(jax.jit(frontend.apply)({}, images).images, expected.images)
