"""The classifier's random crop, flip, cutout and brightness."""

import jax
import numpy as np
from numpy.testing import assert_array_equal

from gcart_jax.config.schema import AugmentConfig
from gcart_jax.training.augment import (
    augment_batch,
    random_brightness,
    random_crop,
    random_flip,
)
from gcart_jax.training.extra_augment import random_cutout

KEY = jax.random.key(0)
IMAGE = np.random.default_rng(0).integers(1, 256, (6, 7, 3), np.uint8)
COPIES = np.stack([IMAGE] * 400)


def get_distinct_images(images):
    return {image.tobytes() for image in np.asarray(images)}


def test_random_crop_covers_every_window_of_zero_padded_image():
    padded = np.pad(IMAGE, ((2, 2), (2, 2), (0, 0)))
    windows = [padded[top : top + 6, left : left + 7] for top in range(5) for left in range(5)]
    crops = jax.jit(random_crop, static_argnums=2)(KEY, COPIES, 2)
    assert get_distinct_images(crops) == get_distinct_images(windows)


def test_random_flip_mirrors_about_half_of_batch():
    flipped = np.asarray(jax.jit(random_flip)(KEY, COPIES))
    assert get_distinct_images(flipped) == get_distinct_images([IMAGE, IMAGE[:, ::-1]])
    assert 160 < (flipped == IMAGE).all((1, 2, 3)).sum() < 240


def scale_brightness(factor):
    return jax.jit(random_brightness, static_argnums=(2, 3))(KEY, COPIES, factor, factor)


def test_random_brightness_truncates():
    assert_array_equal(np.asarray(scale_brightness(0.75))[0], np.floor(IMAGE * 0.75))


def test_random_brightness_saturates():
    assert_array_equal(np.asarray(scale_brightness(2.0))[0], np.minimum(IMAGE * 2.0, 255))


def test_each_image_gets_one_brightness_factor_from_range():
    config = AugmentConfig(crop_padding=0)
    levels = np.asarray(
        jax.jit(augment_batch, static_argnums=2)(KEY, np.full_like(COPIES, 200), config)
    )
    assert (levels == levels[:, :1, :1, :1]).all()
    assert 100 <= levels.min() < 105
    assert 195 < levels.max() <= 200


def test_cutout_fills_one_square_with_mean_color():
    pixels = np.zeros((1000, 8, 10, 3), np.uint8)
    pixels[:, ::2] = 200
    is_filled = np.asarray(jax.jit(random_cutout, static_argnums=2)(KEY, pixels, 3)) == 100
    assert (is_filled.sum((1, 2)) == 9).all()
    assert (is_filled.any(1).sum(1) == 3).all()
    assert is_filled.any(0).all()
