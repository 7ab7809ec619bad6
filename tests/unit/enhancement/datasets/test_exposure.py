"""Checking that photos are well exposed."""

import numpy as np
import pytest

from gcart_jax.enhancement.datasets.exposure import check_well_exposed
from gcart_jax.errors import DatasetError
from tests.helpers.photos import convert_to_uint8, make_dark_photo, make_scene


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_exposure_check_allows_a_quarter_of_dark_images_at_any_depth(scale):
    images = np.stack([make_dark_photo(), *[convert_to_uint8(make_scene())] * 3]) * scale
    check_well_exposed(images.__getitem__, 4, "The images", "")
    with pytest.raises(DatasetError, match="1 of the 3"):
        check_well_exposed(images.__getitem__, 3, "The images", "")
