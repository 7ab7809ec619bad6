"""The public night simulator."""

import numpy as np
import pytest

import gcart_jax
from gcart_jax.errors import ConfigError
from tests.helpers.photos import convert_to_uint8, make_scene

PHOTOS = np.stack([convert_to_uint8(make_scene(21, 30))] * 64)


def test_night_photos_are_dark_varied_and_keep_the_scene():
    night = gcart_jax.simulate_night(PHOTOS, seed=0)
    assert (night.shape, night.dtype) == (PHOTOS.shape, np.uint8)
    levels = night.mean((1, 2, 3))
    assert 15 < np.median(levels) < 45
    assert levels.max() > 4 * levels.min()
    correlations = [
        np.corrcoef(image.mean(-1).flat, PHOTOS[0].mean(-1).flat)[0, 1] for image in night
    ]
    assert np.median(correlations) > 0.3


def test_result_depends_only_on_the_seed():
    first, repeated, other = (gcart_jax.simulate_night(PHOTOS, seed) for seed in (1, 1, 2**32 - 1))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_one_float_image_gives_floats_in_range():
    night = gcart_jax.simulate_night(PHOTOS[0] / 255, seed=0)
    assert (night.shape, night.dtype) == (PHOTOS[0].shape, np.float64)
    assert 0 <= night.min() < night.max() <= 1


@pytest.mark.parametrize(
    ("images", "seed", "message"),
    [
        (PHOTOS.transpose(0, 3, 1, 2), 0, "must have shape"),
        ((PHOTOS / 255 - 0.5) / 0.2, 0, r"must lie in \[0, 1\]"),
        (PHOTOS, -1, "seed must be"),
        (PHOTOS, 0.5, "seed must be"),
    ],
)
def test_invalid_arguments_are_rejected(images, seed, message):
    with pytest.raises(ConfigError, match=message):
        gcart_jax.simulate_night(images, seed)
