"""Flattening a grayscale file for a dataset."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcart_jax.image_io import decode
from tests.helpers.datasets import encode_png


@pytest.mark.parametrize(("level", "dtype"), [(128, np.uint8), (32768, np.uint16)])
def test_grayscale_image_is_flattened_to_rgb(level, dtype):
    decoded = decode.decode_photo(
        "gray", encode_png(np.full((2, 2), level, dtype))
    ).to_opaque_srgb()
    assert_array_equal(decoded, np.full((2, 2, 3), level, dtype), strict=True)
