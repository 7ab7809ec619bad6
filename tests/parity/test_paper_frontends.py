"""The paper's front-ends against stored outputs of the authors' PyTorch code."""

from functools import partial

import jax
import jax.numpy as jnp
import pytest
from numpy.testing import assert_allclose

from gcart_jax.arrays import to_images
from gcart_jax.config.loading import load_config
from gcart_jax.runtime.hardware import is_cpu_backend
from tests.helpers.reference import load_gcart_params

assert_close = partial(assert_allclose, rtol=0, atol=5e-5)


@pytest.fixture(scope="module")
def images(reference):
    return to_images(jnp.asarray(reference["images"]))


@pytest.fixture(scope="module")
def frontend():
    return load_config(["gcart"]).frontend.build()


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_gcart_forward_pass_matches_pytorch(reference, frontend, images, transform):
    enhanced = transform(frontend.apply)({"params": load_gcart_params(reference)}, images)
    assert_close(enhanced.images, reference["gcart/output"])
    assert_close(enhanced.intermediates["histogram"], reference["gcart/histogram"])
    assert_close(enhanced.intermediates["coefficients"], reference["gcart/coefficients"])
    assert_allclose(enhanced.penalty, 10 * reference["gcart/penalty"], rtol=1e-4)


def test_gcart_under_vmap_matches_pytorch(reference, frontend, images):
    apply = jax.jit(jax.vmap(partial(frontend.apply, {"params": load_gcart_params(reference)})))
    assert_close(apply(images[:, None]).images[:, 0], reference["gcart/output"])


def test_gcart_at_odd_size_matches_pytorch(reference, frontend):
    images = to_images(jnp.asarray(reference["images_odd"]))
    enhanced = jax.jit(frontend.apply)({"params": load_gcart_params(reference)}, images)
    assert_close(enhanced.images, reference["gcart/output_odd"])


def test_gcart_gradients_match_pytorch(reference, frontend, images):
    def compute_loss(params):
        enhanced = frontend.apply({"params": params}, images)
        return jnp.square(enhanced.images).mean() + enhanced.penalty

    gradients = jax.jit(jax.grad(compute_loss))(load_gcart_params(reference))["hypernetwork"]
    assert_close(gradients["hidden"]["kernel"], reference["gcart/grad_w1"])
    assert_close(gradients["output"]["kernel"], reference["gcart/grad_w2"])


@pytest.mark.parametrize("name", ["hard_histogram", "polynomial", "lut"])
def test_gcart_ablation_matches_pytorch(reference, images, name):
    frontend = load_config([f"gcart_{name}"]).frontend.build()

    def compute_loss(params):
        enhanced = frontend.apply({"params": params}, images)
        return jnp.square(enhanced.images).mean() + enhanced.penalty, enhanced

    gradients, enhanced = jax.jit(jax.grad(compute_loss, has_aux=True))(
        load_gcart_params(reference, name)
    )
    assert_close(enhanced.images, reference[f"{name}/output"])
    assert_close(enhanced.intermediates["histogram"], reference[f"{name}/histogram"])
    assert_close(enhanced.penalty, 10 * reference[f"{name}/penalty"])
    assert_close(gradients["hypernetwork"]["hidden"]["kernel"], reference[f"{name}/grad_w1"])
    assert_close(gradients["hypernetwork"]["output"]["kernel"], reference[f"{name}/grad_w2"])


@pytest.mark.parametrize(("name", "layer_count"), [("mini_zero_dce", 3), ("mini_zero_dce_pp", 6)])
def test_mini_zero_dce_matches_pytorch(reference, images, name, layer_count):
    params = {
        f"Conv_{layer}": {kind: reference[f"{name}/{kind}{layer}"] for kind in ("kernel", "bias")}
        for layer in range(layer_count)
    }
    apply = jax.jit(load_config([name]).frontend.build().apply)
    assert_close(
        apply({"params": jax.device_put(params)}, images).images, reference[f"{name}/output"]
    )


@pytest.mark.parametrize(
    ("name", "key", "white_level", "tolerance"),
    [
        ("he", "he/output", 1, 0),
        ("gamma_2.2", "gamma2.2/output", 1, 5e-5),
        ("clahe", "clahe/output", 255, 1e-4),
        ("clahe", "clahe/output_odd", 255, 1e-4),
    ],
)
def test_classical_frontend_matches_pytorch(reference, name, key, white_level, tolerance):
    images = to_images(jnp.asarray(reference["images_odd" if "odd" in key else "images"]))
    enhanced = jax.jit(load_config([name]).frontend.build().apply)({}, images)
    if name == "clahe" and not is_cpu_backend():
        tolerance += 1  # A GPU's division may round a tie differently.
    assert_close(white_level * enhanced.images, reference[key], atol=tolerance)
