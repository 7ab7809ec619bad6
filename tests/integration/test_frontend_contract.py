"""Properties of every registered front-end, for random weights."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcart_jax.config.loading import load_config
from gcart_jax.frontends.base import GlobalCurve
from gcart_jax.models.classifier import build_classifier
from gcart_jax.runtime.dispatch import use_reference_implementations
from tests.helpers.frontend_cases import (
    FRONTENDS_BY_NAME,
    RANDOM_IMAGES,
    create_random_variables,
)

KEY = jax.random.key(0)
LEFT_MASK = np.broadcast_to(np.arange(10) < 4, RANDOM_IMAGES.shape[:3])
GLOBAL_CURVE_NAMES = [
    name for name, frontend in FRONTENDS_BY_NAME.items() if isinstance(frontend, GlobalCurve)
]
IDENTITY_INITIALIZED_NAMES = [
    name
    for name in FRONTENDS_BY_NAME
    if name.startswith(("gcart", "mini")) and name not in ("gcart_plus", "gcart_levels")
]
# CONE's initial weights are replaced by random ones here, and gcart_photo's `smoothness` only
# scales its penalty. So methods that differ only in these settings share their compilations.
SHARED_SETTINGS = {"initial_bias": (0.0, 0.0), "initial_gain": 0.0, "smoothness": 2.0}


@functools.cache
def get_frontend(name):
    frontend = FRONTENDS_BY_NAME[name]
    settings = {key: value for key, value in SHARED_SETTINGS.items() if hasattr(frontend, key)}
    return frontend.clone(**settings)


@functools.partial(jax.jit, static_argnums=0)
def apply_frontend(frontend, variables, images, mask=None):
    return frontend.apply(variables, images, mask)


@functools.partial(jax.jit, static_argnums=0)
def initialize_frontend(frontend):
    return frontend.init(KEY, RANDOM_IMAGES)


@functools.partial(jax.jit, static_argnums=0)
def compute_loss_and_gradients(frontend, variables, images):
    def compute_loss(variables, images):
        enhanced = frontend.apply(variables, images)
        return jnp.square(enhanced.images).mean() + enhanced.penalty

    return jax.value_and_grad(compute_loss, (0, 1))(variables, images)


def run_frontend(name, *inputs, std=1.0):
    """Return the output images for `inputs`, images and optionally a mask, with random weights."""
    variables = create_random_variables(get_frontend(name), std)
    return np.asarray(apply_frontend(get_frontend(name), variables, *inputs).images)


@pytest.mark.parametrize("name", FRONTENDS_BY_NAME)
def test_output_is_independent_of_other_images_in_batch(name):
    batched = run_frontend(name, RANDOM_IMAGES)
    assert batched.shape == RANDOM_IMAGES.shape
    assert_allclose(run_frontend(name, RANDOM_IMAGES[1:]), batched[1:], atol=1e-4)


@pytest.mark.parametrize("name", ["gcart_plus", "gcart_photo", "guard", "lantern"])
def test_cpu_implementation_matches_reference(name):
    frontend = get_frontend(name)
    variables = create_random_variables(frontend, std=0.1)
    images = RANDOM_IMAGES / 9
    with use_reference_implementations():
        reference = jax.jit(lambda *inputs: frontend.apply(*inputs).images)(variables, images)
    tuned = run_frontend(name, images, std=0.1)
    assert_allclose(tuned, reference, atol=1e-4)


@pytest.mark.parametrize("name", FRONTENDS_BY_NAME)
def test_flat_images_give_finite_outputs_and_gradients(name):
    images = np.stack([np.full((16, 16, 3), level, np.float32) for level in (0.0, 0.37, 1.0)])
    variables = create_random_variables(get_frontend(name))
    results = compute_loss_and_gradients(get_frontend(name), variables, images)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(results))


@pytest.mark.parametrize("name", FRONTENDS_BY_NAME)
def test_masked_pixels_do_not_affect_valid_pixels(name):
    expected = run_frontend(name, RANDOM_IMAGES, LEFT_MASK)[:, :, :4]
    actual = run_frontend(name, RANDOM_IMAGES.at[:, :, 4:].set(1), LEFT_MASK)[:, :, :4]
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", FRONTENDS_BY_NAME)
def test_empty_mask_gives_finite_output(name):
    assert np.isfinite(run_frontend(name, RANDOM_IMAGES, np.zeros_like(LEFT_MASK))).all()


@pytest.mark.parametrize("name", GLOBAL_CURVE_NAMES)
def test_masking_equals_cropping_for_global_curves(name):
    masked = run_frontend(name, RANDOM_IMAGES, LEFT_MASK)[:, :, :4]
    assert_allclose(masked, run_frontend(name, RANDOM_IMAGES[:, :, :4]), atol=1e-5)


@pytest.mark.parametrize("name", IDENTITY_INITIALIZED_NAMES)
def test_initial_weights_approximate_identity(name):
    frontend = get_frontend(name)
    enhanced = apply_frontend(frontend, initialize_frontend(frontend), RANDOM_IMAGES)
    assert_allclose(enhanced.images, RANDOM_IMAGES, atol=0.01)
    assert enhanced.penalty == pytest.approx(0)


def test_frontend_keeps_float32_before_bfloat16_backbone():
    overrides = {"backbone.precision": "bfloat16", "backbone.widths": [4], "backbone.blocks": [1]}
    classifier = build_classifier(load_config(["gcart"], overrides), 2)
    ramp = 0.6 + 0.05 * jnp.linspace(-0.5, 0.5, 256).reshape(1, 16, 16, 1).repeat(3, -1)
    initialize = jax.jit(
        lambda: classifier.init_with_output(KEY, ramp, capture_intermediates=True, mutable=True)
    )
    (_, enhanced), variables = initialize()
    assert len(np.unique(enhanced.images)) == 256
    assert variables["intermediates"]["backbone"]["stem"]["__call__"][0].dtype == jnp.bfloat16
