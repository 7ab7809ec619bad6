"""Recording metrics and saving the training state without blocking the device."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict

from gcart_jax.config.loading import format_config
from gcart_jax.config.schema import CheckpointConfig
from gcart_jax.runs.checkpoints import Items, WriteItems
from gcart_jax.runs.metrics import MetricsLog
from gcart_jax.runs.run import Run
from gcart_jax.training.loop import TrainProgress, build_divergence_error
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import TrainState

# Each pending save holds a copy of the state on the device. Above this count, training blocks.
_MAX_PENDING_SAVES = 6
# A checkpoint that will be deleted later is skipped within this multiple of the last save's time.
_SAVE_COOLDOWN_FACTOR = 10


@contextmanager
def record_progress(
    run: Run, schedule: Schedule, step: int
) -> Iterator[Callable[[TrainProgress], None]]:
    """Yield a function that records progress after `step`. On exit, wait for the last save."""
    policy = run.config.checkpoint
    metrics = MetricsLog(run.path, step, format_config(run.config))
    keep_every = policy.keep_every_epochs * schedule.steps_per_epoch
    with (
        run.checkpoints.open_writer(policy.keep_latest, keep_every) as write,
        ThreadPoolExecutor(1) as worker,
    ):
        queue = SaveQueue(write, worker, policy, schedule)

        def record(progress: TrainProgress) -> None:
            # The row is written first: resuming drops an extra row, but cannot recover a lost one.
            if progress.ends_epoch:
                metrics.append(build_metrics_row(progress, schedule))
            is_last = progress.is_interrupted or progress.step == schedule.total_steps
            queue.save_if_due(progress, is_last)

        yield record
        queue.wait(until_pending=0)


class SaveQueue:
    """Saves in the background. If saving is slow, it skips checkpoints that would be deleted."""

    def __init__(
        self,
        write: WriteItems,
        worker: ThreadPoolExecutor,
        policy: CheckpointConfig,
        schedule: Schedule,
    ) -> None:
        self._write = write
        self._worker = worker
        self._policy = policy
        self._keep_every = policy.keep_every_epochs * schedule.steps_per_epoch
        self._keep_after_epoch = schedule.config.epochs - policy.keep_latest * policy.every_epochs
        self._last_save_time = time.monotonic()
        self._cooldown_end = 0.0
        self._pending: deque[tuple[int, Future[None]]] = deque()

    def save_if_due(self, progress: TrainProgress, is_last: bool) -> None:
        """Save the state if a checkpoint is due, and raise the error of any earlier save."""
        now = time.monotonic()
        is_due = progress.ends_epoch and progress.epoch % self._policy.every_epochs == 0
        if (
            is_last
            or (is_due and (progress.epoch > self._keep_after_epoch or now >= self._cooldown_end))
            or progress.step % self._keep_every == 0
            or now - self._last_save_time >= 60 * self._policy.every_minutes
        ):
            # The next step overwrites the state, so it is copied, on one local device.
            local_state = jax.tree.map(lambda array: array.addressable_data(0), progress.state)
            self._submit(progress.step, _copy_state(local_state))
        self.wait(until_pending=_MAX_PENDING_SAVES)

    def wait(self, until_pending: int) -> None:
        while self._pending and (self._pending[0][1].done() or len(self._pending) > until_pending):
            self._pending.popleft()[1].result()

    def _submit(self, step: int, state: TrainState) -> None:
        state_holder = [state]

        def write_state() -> None:
            start_time = time.monotonic()
            self._write(step, convert_state_to_items(state_holder.pop()))
            duration = time.monotonic() - start_time
            self._cooldown_end = start_time + _SAVE_COOLDOWN_FACTOR * duration

        self._last_save_time = time.monotonic()
        self._cooldown_end = math.inf
        future = self._worker.submit(write_state)
        future.add_done_callback(lambda _: state_holder.clear())  # Cancellation frees the copy.
        self._pending.append((step, future))
        for older_step, older_future in list(self._pending)[: -self._policy.keep_latest]:
            if older_step % self._keep_every and older_future.cancel():
                self._pending.remove((older_step, older_future))


@jax.jit
def _copy_state(state: TrainState) -> TrainState:
    return jax.tree.map(jnp.copy, state)


def build_metrics_row(progress: TrainProgress, schedule: Schedule) -> dict[str, float]:
    return {
        "epoch": progress.epoch,
        "step": progress.step,
        **progress.means,
        "learning_rate": float(schedule.learning_rate(progress.step - 1)),
        "images_per_second": round(progress.images_per_second, 1),
        "time": round(time.time(), 3),
    }


def convert_state_to_items(state: TrainState) -> Items:
    """Copy the state to the host. The variables are a separate item, which restores alone."""
    leaves = jax.tree.leaves_with_path(jax.device_get(state))
    progress = unflatten_dict({format_key_path(path): leaf for path, leaf in leaves})
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(progress)):
        raise build_divergence_error("weights", progress["step"])
    return {"variables": progress.pop("variables"), "progress": progress}


def format_key_path(path: jax.tree_util.KeyPath) -> tuple[str, ...]:
    return tuple(jax.tree_util.keystr((key,), simple=True) for key in path)
