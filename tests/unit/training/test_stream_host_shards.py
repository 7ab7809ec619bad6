"""Streaming batches to several hosts."""

import jax
import numpy as np

from gcart_jax.config.schema import TrainConfig
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.streaming import prefetch_batches


def test_each_host_reads_only_its_shard(monkeypatch):
    for name, value in {"process_count": 2, "device_count": 4, "process_index": 1}.items():
        monkeypatch.setattr(jax, name, lambda value=value: value)
    monkeypatch.setattr("gcart_jax.training.streaming.assemble_global_batch", list)
    schedule = Schedule(TrainConfig(batch_size=8), 19)
    order = np.arange(19)
    batches = prefetch_batches(
        StreamingDataset(lambda rows, epoch: rows), schedule, order, range(4, 6)
    )
    assert list(batches) == [[12, 13, 14, 15], [18, 16]]
