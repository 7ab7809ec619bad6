"""Checking that photos which are used as well-exposed originals are not night photos."""

from collections.abc import Callable

import numpy as np

from gcart_jax.enhancement.exposure_change import compute_mean_level
from gcart_jax.errors import DatasetError

_DARK_LEVEL = 0.2
_MAX_DARK_FRACTION = 0.25
_MAX_SAMPLE_COUNT = 200


def check_well_exposed(
    read_image: Callable[[int], np.ndarray], image_count: int, description: str, advice: str
) -> None:
    """Check the mean levels of up to 200 evenly spaced images.

    Args:
        read_image: Returns the image at an index: uint8, uint16 at full range, or floats in [0, 1].
        image_count: The number of images.
        description: The subject of the error message, such as "The photos in data.source".
        advice: The sentence that ends the error message.

    Raises:
        DatasetError: If over a quarter of the sample has a mean level below 0.2.
    """
    sample_count = min(image_count, _MAX_SAMPLE_COUNT)
    indices = (rank * image_count // sample_count for rank in range(sample_count))
    dark_count = sum(compute_mean_level(read_image(index)) < _DARK_LEVEL for index in indices)
    if dark_count > _MAX_DARK_FRACTION * sample_count:
        raise DatasetError(
            f"{description} must be well exposed, but {dark_count} of the {sample_count} checked "
            f"are dark, with a mean level below {_DARK_LEVEL}. {advice}"
        )
