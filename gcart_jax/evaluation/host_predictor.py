"""The evaluation step for a model that JAX cannot trace, such as a PyTorch or ONNX model."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gcart_jax.arrays import Images
from gcart_jax.evaluation.step import (
    Batch,
    CorruptionSelection,
    Counts,
    Predictions,
    corrupt_batch,
    count_predictions,
)
from gcart_jax.runtime.compilation import jit_with_options


@dataclass(frozen=True)
class HostPredictor:
    """Calls `predict` from Python, between the jitted corruption and the jitted counting."""

    predict: Callable[[Images], ArrayLike]
    supports_vmap = False

    def score_batch(
        self, batch: Batch, cells: CorruptionSelection, counts: Counts, chunk_size: int = 1
    ) -> tuple[Predictions, Counts]:
        logits = [
            self.predict(_corrupt_images(batch.pixels, batch, cells, index))
            for index in range(len(cells.severities))
        ]
        return _count_logits(logits[0], logits[1:], batch, counts)


# Each compilation cache is keyed by the shape of the first argument, which must be an array.
@jit_with_options(shape_argument_index=0)
def _corrupt_images(
    shape_key: jax.Array, batch: Batch, cells: CorruptionSelection, index: int
) -> Images:
    return corrupt_batch(batch, cells, cells.severities[index])


@jit_with_options(shape_argument_index=0)
def _count_logits(
    first_logits: jax.Array, remaining_logits: list[jax.Array], batch: Batch, counts: Counts
) -> tuple[Predictions, Counts]:
    return count_predictions(jnp.stack([first_logits, *remaining_logits]), batch, counts)
