"""Prefetching a streamed training set with Grain, which is slow to import."""

import math
from collections.abc import Iterator

import grain
import jax
import numpy as np

from gcart_jax.runtime.sharding import assemble_global_batch
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.objective import Examples
from gcart_jax.training.optimizer import Schedule

_PREFETCH_BATCHES = 4


def prefetch_batches(
    dataset: StreamingDataset, schedule: Schedule, order: np.ndarray, steps: range
) -> Iterator[Examples]:
    """Yield the batch for each of `steps`, within one epoch. Each host reads only its shard.

    A batch is a function of its step, so a resumed run needs no loader state. Examples are
    repeated to a multiple of the device count, and the training step drops that padding.
    """

    def read_shard(step: int) -> Examples:
        epoch, batch_index = divmod(step, schedule.steps_per_epoch)
        indices = order[batch_index * schedule.full_batch_size :][: schedule.batch_size(step)]
        padded_size = math.ceil(len(indices) / jax.device_count()) * jax.device_count()
        host_indices = np.split(np.resize(indices, padded_size), jax.process_count())
        return dataset.read(host_indices[jax.process_index()], epoch)

    options = grain.ReadOptions(_PREFETCH_BATCHES, prefetch_buffer_size=_PREFETCH_BATCHES)
    shards = grain.MapDataset.range(steps.start, steps.stop).map(read_shard)
    return map(assemble_global_batch, shards.to_iter_dataset(options))
