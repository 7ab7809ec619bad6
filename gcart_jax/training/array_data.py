"""A classifier's training split from the arrays that `gcart_jax.train` receives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gcart_jax.arrays import to_min_bit_depth
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.from_arrays import build_split_from_arrays
from gcart_jax.datasets.resizing import resize_split
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError, DatasetError, wrap_errors
from gcart_jax.image_io.resize import resize_and_center_crop


def build_array_split(config: DataConfig, arrays: Sequence[Any]) -> Split:
    """Validate, limit and resize `arrays`: NHWC images, labels and, optionally, class names."""
    if config.holdout:
        raise ConfigError(
            f"data.holdout must be 0 for arrays, got {config.holdout}. Split the arrays yourself, "
            "and pass the holdout to evaluate."
        )
    with wrap_errors("data must be (NHWC images, labels)", ValueError, TypeError):
        split = build_split_from_arrays(*arrays).take_subset(config.train_limit)
    if len(np.unique(split.labels)) < 2:
        raise DatasetError("The labels have one class, and training needs two or more.")
    split = replace(split, pixels=to_min_bit_depth(split.pixels[:]))
    size = config.size
    if not size:
        return split
    return resize_split(
        split,
        lambda images: np.stack(
            [resize_and_center_crop(image, size, config.crop) for image in images]
        ),
    )
