import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.config.backbones import FastNetConfig
from gcart_jax.models.fastnet import compute_whitening_kernel
from tests.helpers.random_classifiers import make_scene_images

IMAGES = make_scene_images()


@pytest.mark.parametrize("size", [(1, 1), (7, 13), (96, 96)])
def test_fastnet_accepts_any_image_size(size):
    network = FastNetConfig((4, 4, 4)).build(5)
    images = jax.ShapeDtypeStruct((2, *size, 3), jnp.float32)
    logits, _ = jax.eval_shape(network.init_with_output, jax.random.key(0), images)
    assert logits.shape == (2, 5)


def test_whitened_patches_have_identity_covariance():
    patches = IMAGES.reshape(4, 16, 2, 16, 6).swapaxes(2, 3).reshape(-1, 12)
    kernel = np.array(jax.jit(compute_whitening_kernel)(IMAGES))
    assert_allclose(np.cov((patches @ kernel.reshape(12, 12)).T), np.eye(12), atol=0.01)


def test_whitening_kernel_is_finite_for_black_images():
    assert np.isfinite(jax.jit(compute_whitening_kernel)(IMAGES * 0)).all()
