"""The gradients of CONE's objective, and of the hand-differentiated operations in it."""

from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gcart_jax.arrays import PaddedPhotos
from gcart_jax.config.loading import load_config
from gcart_jax.enhancement.training.losses import compute_smoothness_loss
from gcart_jax.enhancement.training.objective_factory import build_enhancer_objective
from gcart_jax.models.planar import PlanarConv
from gcart_jax.runtime.dispatch import use_reference_implementations
from tests.helpers.objectives import assert_trees_close
from tests.helpers.photos import make_dark_photo

IMAGES, ILLUMINATION = np.random.default_rng(0).random((2, 2, 3, 18, 35), np.float32)
RGB_TO_YCBCR = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]])


def sum_over_24_offsets(images, illumination):
    ycbcr = jnp.einsum("dc,bchw->bdhw", RGB_TO_YCBCR, images)
    total = 0
    for offset in np.array(list(np.ndindex(5, 5))) - 2:
        axes = zip(offset, images.shape[2:], strict=True)
        region = ..., *(slice(max(shift, 0), length + min(shift, 0)) for shift, length in axes)
        color, light = (
            (planes - jnp.roll(planes, offset, (2, 3)))[region] for planes in (ycbcr, illumination)
        )
        total += (jnp.exp(-(color**2).sum(1) / (2 * 0.3**2)) * abs(light).sum(1)).mean()
    return total


@pytest.fixture(scope="module")
def expected_smoothness():
    value, gradients = jax.jit(jax.value_and_grad(sum_over_24_offsets, (0, 1)))(
        IMAGES, ILLUMINATION
    )
    assert min(np.abs(np.asarray(gradient)).max() for gradient in gradients) > 1e-3
    return value, gradients


@pytest.mark.parametrize(
    "implementation", [nullcontext, use_reference_implementations], ids=["cpu", "reference"]
)
def test_smoothness_and_gradients_match_sum_over_24_offsets(implementation, expected_smoothness):
    def compute_smoothness(images, illumination):
        return compute_smoothness_loss(images, illumination, jnp.ones_like(images[:, :1]), 0.3)

    with implementation():
        actual = jax.jit(jax.value_and_grad(compute_smoothness, (0, 1)))(IMAGES, ILLUMINATION)
    assert_trees_close(actual, expected_smoothness, 1e-5)


@pytest.mark.parametrize(("input_count", "output_count"), [(3, 3), (3, 16), (16, 3), (16, 16)])
def test_cpu_convolution_and_gradients_match_reference(input_count, output_count):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((2, input_count, 11, 13), np.float32)
    params = {
        "kernel": rng.standard_normal((3, 3, input_count, output_count), np.float32) / 10,
        "bias": rng.standard_normal(output_count, np.float32),
    }

    def compute_gradients():
        def compute_loss(params, features):
            output = PlanarConv(output_count).apply({"params": params}, features)
            return jnp.sin(output).sum(), output

        return jax.jit(jax.grad(compute_loss, (0, 1), has_aux=True))(params, features)

    with use_reference_implementations():
        expected = compute_gradients()
    assert_trees_close(compute_gradients(), expected, 1e-4)


def test_padding_changes_neither_loss_terms_nor_gradients():
    objective = build_enhancer_objective(load_config(["cone_mit"], {"frontend.stages": 2}))
    key = jax.random.key(0)
    photo = make_dark_photo(37, 50)[None]
    variables = jax.jit(objective.initialize_variables)(key, photo, {})
    padding = (0, 0), (0, 14), (0, 17)
    padded = PaddedPhotos(
        np.pad(photo, (*padding, (0, 0)), constant_values=200),
        np.pad(np.ones(photo.shape[:3], bool), padding),
    )
    differentiate = jax.jit(jax.grad(objective.loss, argnums=1, has_aux=True))
    actual, actual_terms = differentiate(key, variables, padded)
    expected, expected_terms = differentiate(key, variables, photo)
    assert_trees_close(actual_terms, expected_terms, 1e-5)
    assert_trees_close(actual, expected, 2e-3)
