"""The augmentations of GC-ART+'s recipe: reflected crops and relighting."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.config.schema import AugmentConfig
from gcart_jax.training.augment import random_crop
from gcart_jax.training.consistency import compute_correlation
from gcart_jax.training.lighting import relight_batch

KEY = jax.random.key(0)
AUGMENT = AugmentConfig(night=0.5, glare=0.25)


@pytest.mark.parametrize(("border", "expected_values"), [("reflect", {9}), ("black", {0, 9})])
def test_only_black_border_adds_black_pixels(border, expected_values):
    pixels = np.full((50, 6, 6, 3), 9, np.uint8)
    cropped = jax.jit(random_crop, static_argnums=(2, 3))(KEY, pixels, 2, border)
    assert set(np.unique(cropped)) == expected_values


def test_relight_darkens_and_brightens_configured_fractions():
    pixels = np.random.default_rng(0).integers(30, 200, (40, 8, 12, 3), np.uint8)
    relit = np.asarray(jax.jit(relight_batch, static_argnums=2)(KEY, pixels, AUGMENT))
    night_gains, glare_gains, _ = np.split(relit.mean((1, 2, 3)) / pixels.mean(), [20, 30])
    assert night_gains.mean() < 0.5 < 1.2 < glare_gains.mean()
    assert len(set(night_gains)) == 20
    assert_array_equal(relit[30:], pixels[30:])


def test_relight_uses_same_fractions_at_batch_size_1():
    pixels = jnp.full((1, 2, 2, 3), 100, jnp.uint8)
    keys = jax.random.split(KEY, 500)
    relit = np.asarray(jax.jit(jax.vmap(lambda key: relight_batch(key, pixels, AUGMENT)))(keys))
    assert (relit == 100).all((1, 2, 3, 4)).mean() == pytest.approx(0.25, abs=0.06)


def test_correlation_is_invariant_to_affine_but_not_nonlinear_changes():
    images = np.float32(np.random.default_rng(0).random((2, 12, 12, 3)) ** [0.5, 2, 5])
    correlate = jax.jit(compute_correlation)
    assert correlate(0.5 * images + 0.2, images) == pytest.approx(1, abs=0.01)
    assert 0.3 < correlate(images**6, images) < 0.95
