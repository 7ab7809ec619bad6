import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax.enhancement.tiling.runner import create_tiler, enhance_images
from gcart_jax.enhancement.tiling.tiler import MaskedImage, TileCoordinates
from tests.helpers.frontend_cases import FRONTENDS_BY_NAME


class MaskedInversion(gcart_jax.Frontend):
    """Implements no interface that allows tiling."""

    def __call__(self, images, mask=None):
        return gcart_jax.Enhanced((1 - images[:, ::-1]) * mask[..., None])


@pytest.mark.parametrize("size", [(1, 1), (137, 961), (1100, 300)])
@pytest.mark.parametrize("name", ["lantern", "guard", "clahe"])
def test_tiles_cover_each_pixel_once(name, size):
    coverage = np.zeros(size, int)
    for coordinates in create_tiler(FRONTENDS_BY_NAME[name], {}).split(size):
        coverage[coordinates.region] += 1
        assert (coordinates.extent <= coordinates.tile_shape).all()
    assert (coverage == 1).all()


def test_tile_has_halo_and_masked_zero_padding():
    tiler = create_tiler(FRONTENDS_BY_NAME["mini_zero_dce"], {})
    pixels = np.random.default_rng(0).integers(1, 256, (10, 12, 3), np.uint8)
    coordinates = TileCoordinates(np.s_[0:8, 8:12], tile_shape=(8, 8), image_size=(10, 12))
    tile = tiler.read_tile(MaskedImage(pixels, None), coordinates)
    expected = np.zeros((1, 14, 14, 3), np.uint8)
    expected[0, 3:13, :7] = pixels[:, 5:]
    assert_array_equal(tile.pixels, expected)
    assert_array_equal(tile.mask, expected[..., 0] > 0)


def test_plain_frontend_receives_whole_image_and_mask():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (1, 600, 5, 3), np.uint8)
    masks = rng.random(pixels.shape[:3]) < 0.5
    expected = (255 - pixels[:, ::-1]) * masks[..., None]
    assert_array_equal(enhance_images(MaskedInversion(), {}, pixels, masks), expected)
