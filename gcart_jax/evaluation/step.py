"""The evaluation step: from variables, a masked batch and a corruption to predictions and counts.

These are pure functions. `predictors.py` jits them, and `accuracy.py` loops over a split.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gcart_jax.arrays import Images, Pixels, Variables, to_images
from gcart_jax.evaluation.corruptions import Corruption
from gcart_jax.runtime.sharding import constrain_replicated, constrain_sharded, replicate_to_devices

ApplyFunction = Callable[[Variables, Images], Float[Array, "... batch outputs"]]
"""A model. Leading axes of its logits index variants, such as one for each front-end."""


class Predictions(NamedTuple):
    """Each image's top-1 output, and the softmax probability of that output."""

    outputs: Int[Array, "severity ... batch"]
    confidences: Float[Array, "severity ... batch"]


class Batch(NamedTuple):
    """Images padded to a fixed count, so that every batch of a split has one shape."""

    pixels: Pixels
    labels: Int[Array, " batch"]
    """The index of each image's correct output."""
    indices: Int[Array, " batch"]
    """Each image's index in its split, which seeds its random corruptions."""
    mask: Bool[Array, " batch"]
    """False for padding."""

    @classmethod
    def pad(cls, pixels: np.ndarray, labels: np.ndarray, indices: np.ndarray, size: int) -> "Batch":
        """Repeat the host arrays up to `size` rows, and copy them to the devices."""
        rows = np.arange(size)
        padded = (array[rows % len(indices)] for array in (pixels, labels, indices))
        return cls(*replicate_to_devices([*padded, rows < len(indices)]))


class CorruptionSelection(flax.struct.PyTreeNode):
    """One corruption of a suite, and some of its severities.

    The selection is traced, so all corruptions of a suite share one compilation.
    """

    corruptions: tuple[Corruption, ...] = flax.struct.field(pytree_node=False)
    index: Int[Array, ""]
    """0 selects the clean images, and i selects `corruptions[i - 1]`."""
    severities: Int[Array, " severity"]
    """Indices into the corruption's strengths."""

    @classmethod
    def select(
        cls, corruptions: Sequence[Corruption], index: int, severities: Sequence[int]
    ) -> "CorruptionSelection":
        return cls(tuple(corruptions), *replicate_to_devices([index, np.array(severities)]))


class Counts(NamedTuple):
    """Running totals over unmasked images, which stay on the device between steps."""

    correct: Int[Array, "severity ..."]
    nonfinite: Int[Array, "severity ..."]
    """Images with a NaN or infinite logit."""

    @classmethod
    def zeros(cls, *shape: int) -> "Counts":
        return cls(*replicate_to_devices([np.zeros(shape, np.int32)] * 2))


def evaluation_step(
    apply: ApplyFunction,
    chunk_size: int,
    variables: Variables,
    batch: Batch,
    selection: CorruptionSelection,
    counts: Counts,
) -> tuple[Predictions, Counts]:
    """Corrupt and classify `batch` at each severity of `selection`.

    Args:
        apply: The model, as a function of `variables` and images.
        chunk_size: The maximum number of severities that are vmapped together. It bounds memory.
        variables: The model's variables.
        batch: The clean images, their labels and their mask.
        selection: The corruption and its severities.
        counts: The totals of the previous batches.

    Returns:
        The predictions at each severity, and `counts` with this batch added.
    """

    def compute_logits(severity: Int[Array, ""]) -> Array:
        return apply(variables, corrupt_batch(batch, selection, severity))

    if len(selection.severities) == 1:
        logits = compute_logits(selection.severities[0])[None]
    elif len(selection.severities) <= chunk_size:
        logits = jax.vmap(compute_logits)(selection.severities)
    else:
        vmap_size = chunk_size if chunk_size > 1 else None
        logits = jax.lax.map(compute_logits, selection.severities, batch_size=vmap_size)
    return count_predictions(logits, batch, counts)


def corrupt_batch(batch: Batch, selection: CorruptionSelection, severity: Int[Array, ""]) -> Images:
    """Apply the corruption that `selection.index` selects, at one severity."""
    branches = [
        partial(corruption.apply_severity, indices=batch.indices, severity=severity)
        for corruption in selection.corruptions
    ]
    images = to_images(constrain_sharded(batch.pixels))
    return constrain_sharded(
        jax.lax.switch(selection.index, [lambda clean: clean, *branches], images)
    )


def count_predictions(
    logits: Float[Array, "severity ... batch outputs"], batch: Batch, counts: Counts
) -> tuple[Predictions, Counts]:
    """Take the top-1 outputs, and add the unmasked images to `counts`."""
    outputs = logits.argmax(-1)
    labels, mask = (jnp.broadcast_to(row, outputs.shape) for row in (batch.labels, batch.mask))
    correct = (outputs == labels) & mask
    nonfinite = ~jnp.isfinite(logits).all(-1) & mask
    counts = Counts(counts.correct + correct.sum(-1), counts.nonfinite + nonfinite.sum(-1))
    confidences = jax.nn.softmax(logits.astype(jnp.float32)).max(-1)
    return constrain_replicated((Predictions(outputs, confidences), counts))
