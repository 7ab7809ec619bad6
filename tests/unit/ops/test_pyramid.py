"""Each operation's reference and CPU implementations against NumPy."""

from functools import partial

import numpy as np
import pytest

from gcart_jax.ops import pyramid
from tests.helpers.frontend_cases import assert_both_implementations_match

RNG = np.random.default_rng(0)
PLANES = RNG.random((3, 2, 4, 6), np.float32)
COVERAGE = np.float32(RNG.uniform(0.2, 1, (2, 4, 6)))


def upsample_with_numpy(planes):
    def compute_weights(length):
        positions = np.arange(0.25, length - 1, 0.5)
        return np.maximum(1 - abs(positions[:, None] - np.arange(length)), 0)

    return compute_weights(planes.shape[-2]) @ planes @ compute_weights(planes.shape[-1]).T


def test_convert_to_rgb_inverts_the_base_level():
    def convert_base_level(channels, valid_mask):
        return pyramid.convert_to_rgb(pyramid.build_pyramid(channels, valid_mask, 1)[0].planes)

    valid_mask = np.float32(PLANES[0] > 0.5)
    expected = PLANES * valid_mask
    assert_both_implementations_match(expected, convert_base_level, list(PLANES), valid_mask)


@pytest.mark.parametrize("width", [12, 16], ids=["strided_slices", "matrix_product"])
def test_build_pyramid_gives_block_means_of_valid_pixels_and_coverage(width):
    def build_coarsest_level(channels, valid_mask):
        planes, coverage = pyramid.build_pyramid(channels, valid_mask, 3)[-1]
        return [*pyramid.convert_to_rgb(planes), coverage]

    def average_blocks(values):
        return values.reshape(*values.shape[:-2], 2, 4, -1, 4).mean((-3, -1))

    channels = RNG.random((3, 2, 8, width), np.float32)
    valid_mask = np.float32(RNG.random((2, 8, width)) > 0.4)
    valid_mask[0, :4, :4] = 0
    coverage = average_blocks(valid_mask)
    expected = np.stack([*average_blocks(channels * valid_mask) / coverage.clip(1e-9), coverage])
    assert_both_implementations_match(expected, build_coarsest_level, list(channels), valid_mask)


def test_add_upsampled_adds_cropped_bilinear_interpolation():
    plane = np.ones((2, 4, 8), np.float32)
    expected = 1 + upsample_with_numpy(PLANES[0] * COVERAGE)[:, 1:-1, 1:-1]
    add = partial(pyramid.add_upsampled, margin=1)
    assert_both_implementations_match(expected, add, plane, PLANES[0], COVERAGE)


def test_upsample_normalized_divides_by_upsampled_mask():
    expected = upsample_with_numpy(PLANES * COVERAGE) / upsample_with_numpy(COVERAGE)
    upsample = partial(pyramid.upsample_normalized, margin=1)
    assert_both_implementations_match(expected[..., 1:-1, 1:-1], upsample, list(PLANES), COVERAGE)


@pytest.mark.parametrize("is_binary", [False, True])
def test_average_similar_neighbors_matches_definition(is_binary):
    coverage = np.float32(COVERAGE > 0.5) if is_binary else COVERAGE
    windows = np.lib.stride_tricks.sliding_window_view(PLANES, (3, 3), (2, 3))
    squares = np.square(windows - windows[..., 1:2, 1:2])
    distances = np.stack([4 * squares[0], *[2 * (squares[1] + squares[2])] * 2])
    coverage_windows = np.lib.stride_tricks.sliding_window_view(coverage, (3, 3), (1, 2))
    weights = coverage_windows * np.maximum(1 - distances, 0)
    weights[..., 1, 1] = 1
    expected = (weights * windows).sum((-2, -1)) / weights.sum((-2, -1))
    average = partial(pyramid.average_similar_neighbors, is_binary=is_binary)
    assert_both_implementations_match(expected, average, list(PLANES), coverage, [0.5, 0.5**0.5])
