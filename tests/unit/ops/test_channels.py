"""Each operation's reference and CPU implementations against NumPy."""

from functools import partial

import numpy as np
import pytest

from gcart_jax.ops import channels
from tests.helpers.frontend_cases import assert_both_implementations_match

RNG = np.random.default_rng(0)
PLANES = np.float32(RNG.uniform(-0.2, 1.2, (3, 2, 4, 5)))
RGB = list(PLANES)
WEIGHT, OTHER_WEIGHT = RNG.random((2, 2, 4, 5), np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_merge_channels_clips_and_rounds_integers(dtype):
    expected = np.round(np.moveaxis(PLANES, 0, -1).clip(0, 1) * np.iinfo(dtype).max)
    merge = partial(channels.merge_channels, dtype=dtype)
    assert_both_implementations_match(expected, merge, RGB, atol=0)


def test_merge_channels_inverts_split_channels_without_clipping_floats():
    def split_and_merge(images):
        return channels.merge_channels(channels.split_channels(images), images.dtype)

    images = np.moveaxis(PLANES, 0, -1)
    assert_both_implementations_match(images, split_and_merge, images, atol=0)


def test_clip_channels_clips_to_unit_interval():
    assert_both_implementations_match(PLANES.clip(0, 1), channels.clip_channels, RGB)


def test_average_channels_gives_mean():
    assert_both_implementations_match(PLANES.mean(0), channels.average_channels, RGB)


def test_adjust_levels_matches_definition():
    black, scale = np.random.default_rng(1).random((2, 2, 3), np.float32)
    expected = ((PLANES - black.T[..., None, None]) * scale.T[..., None, None] * WEIGHT).clip(0, 1)
    assert_both_implementations_match(expected, channels.adjust_levels, RGB, black, scale, WEIGHT)


def test_adjust_saturation_matches_definition():
    gray = PLANES.mean(0)
    expected = (gray + 2 * WEIGHT * (PLANES - gray)).clip(0, 1)
    assert_both_implementations_match(expected, channels.adjust_saturation, RGB, gray, 2 * WEIGHT)


def test_desaturate_interpolates_toward_gray():
    expected = PLANES + WEIGHT * (PLANES.mean(0) - PLANES)
    assert_both_implementations_match(expected, channels.desaturate, RGB, WEIGHT)


def test_blend_channels_gives_weighted_sum():
    expected = WEIGHT * PLANES + OTHER_WEIGHT * PLANES[::-1]
    arguments = WEIGHT, RGB, OTHER_WEIGHT, RGB[::-1]
    assert_both_implementations_match(expected, channels.blend_channels, *arguments)
