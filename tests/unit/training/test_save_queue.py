"""The queue that writes checkpoints in the background."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jax.numpy as jnp
import pytest

from gcart_jax.config.schema import CheckpointConfig, TrainConfig
from gcart_jax.training.checkpointing import SaveQueue
from gcart_jax.training.loop import TrainProgress
from gcart_jax.training.optimizer import Schedule


@pytest.fixture(autouse=True)
def save_state_unconverted(monkeypatch):
    monkeypatch.setattr(
        "gcart_jax.training.checkpointing.convert_state_to_items", lambda state: state
    )


def submit_epochs(write, policy, epoch_count, after_epoch):
    with ThreadPoolExecutor(1) as executor:
        queue = SaveQueue(write, executor, policy, Schedule(TrainConfig(epoch_count), 1))
        for step in range(1, epoch_count + 1):
            state = jnp.array(step)
            queue.save_if_due(
                TrainProgress(step, step, True, {}, 0, state), is_last=step == epoch_count
            )
            after_epoch(queue, step)
            state.delete()
        queue.wait(0)


def test_slow_disk_blocks_no_step_and_drops_no_retained_checkpoint():
    write_started = threading.Event()
    disk_available = threading.Event()
    written = {}

    def write(step, state):
        write_started.set()
        assert disk_available.wait(60), "training blocked on the disk"
        written[step] = int(state)

    def after_epoch(queue, step):
        if step == 25:
            disk_available.set()
        else:
            write_started.wait(60)

    submit_epochs(write, CheckpointConfig(keep_latest=2), 25, after_epoch)
    assert written == {step: step for step in (1, 10, 20, 24, 25)}


def test_saves_are_throttled_when_a_write_takes_an_epoch(monkeypatch):
    clock = SimpleNamespace(now=0)
    written = []
    monkeypatch.setattr(
        "gcart_jax.training.checkpointing.time", SimpleNamespace(monotonic=lambda: clock.now)
    )

    def write(step, state):
        written.append(step)
        clock.now += 1

    def after_epoch(queue, step):
        queue.wait(0)
        clock.now += 1

    submit_epochs(write, CheckpointConfig(keep_every_epochs=15), 30, after_epoch)
    assert written == [1, 10, 15, 24, 28, 29, 30]
