"""Building a split from arrays of images and labels."""

from collections.abc import Sequence

import numpy as np
from jax.typing import ArrayLike

from gcart_jax.arrays import check_range, validate_images
from gcart_jax.datasets.labels import encode_labels
from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError


def build_split_from_arrays(
    images: ArrayLike, labels: ArrayLike, classes: Sequence[str] | None = None
) -> Split:
    """Validate a user's arrays and wrap them in a split.

    Args:
        images: NHWC images: uint8, uint16, or floats in [0, 1].
        labels: One label for each image: an output index, or a class name.
        classes: The name of each output. By default, the indices or the sorted class names.

    Returns:
        A split with the name "given".

    Raises:
        GcartError: If the images or labels have an invalid shape, dtype or range.
    """
    pixels = validate_images(images, ranks=(4,))
    values = np.asarray(labels)
    check_range(pixels)
    class_names = None if classes is None else tuple(map(str, classes))
    if values.shape[1:] == (1,):
        values = values.ravel()
    if values.dtype.kind in "bf" and (values % 1 == 0).all():
        values = values.astype(np.int64)
    if values.ndim != 1 or values.dtype.kind not in "iuUO":
        raise DatasetError(
            f"labels must hold one integer or name per image, got {values.dtype} {values.shape}"
        )
    if values.dtype.kind in "UO":
        split = Split("given", pixels, *encode_labels(values.tolist(), "row {}".format))
        return split.align_to_model(class_names or split.classes, split.image_size)
    if class_names is None:
        class_names = tuple(map(str, range(values.max(initial=0) + 1)))
    return Split("given", pixels, values, class_names)
