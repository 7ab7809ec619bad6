"""Rejection of labels that were matched by number or position, and are not the model's classes."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from gcart_jax.arrays import Variables, to_images
from gcart_jax.compare.statistics import is_at_chance_level
from gcart_jax.errors import DatasetError
from gcart_jax.models.classifier import Guarded

MAX_CHECKED_PHOTO_COUNT = 64


def check_labels(
    classifier: Guarded, variables: Variables, batch: Mapping[str, np.ndarray], remedy: str
) -> None:
    """Raise `DatasetError` if the classifier is at chance level on a batch of `CropReader`."""
    logits, _ = jax.jit(classifier.apply)(variables, to_images(jnp.asarray(batch["pixels"])))
    photo_count, output_count = logits.shape
    hits = batch["correct_outputs"][np.arange(photo_count), np.argmax(logits, 1)]
    if is_at_chance_level(hits.reshape(1, -1, 1), output_count):
        raise DatasetError(
            f"The model predicts {hits.sum()} of {photo_count} daytime labels, which is no better "
            f"than chance, so they are not its output numbers. Either {remedy}."
        )
