"""The training loop, and the signals that stop it."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.errors import GcartError
from gcart_jax.runtime.sharding import all_reduce_min
from gcart_jax.training.objective import Examples
from gcart_jax.training.step import Trainer, TrainState

_REPORT_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class StreamingDataset:
    """A training set that stays on the host, and that Grain prefetches during the device's work."""

    read: Callable[[np.ndarray, int], Examples]
    """A pure function from example indices and an epoch to those examples."""


class TrainProgress(NamedTuple):
    """Training progress. `means` and `images_per_second` cover the current epoch."""

    step: int
    epoch: int
    ends_epoch: bool
    means: dict[str, float]
    images_per_second: float
    state: TrainState
    """Valid until the loop continues, which donates its buffers to the next step."""
    is_interrupted: bool = False


def train(
    trainer: Trainer,
    run_key: PRNGKeyArray,
    state: TrainState,
    examples: Examples | StreamingDataset,
    should_stop: Callable[[], bool] = lambda: False,
) -> Iterator[TrainProgress]:
    """Train from `state` to the end of the schedule, or until `should_stop` returns True.

    Yields:
        The progress, about once per second and after every epoch. In between, steps are dispatched
        asynchronously and nothing is copied to the host.

    Raises:
        GcartError: If the loss is not finite.
    """
    schedule = trainer.schedule
    step = int(state.step)
    steps_per_report = 1
    for epoch in range(step // schedule.steps_per_epoch, schedule.config.epochs):
        order = trainer.shuffle(run_key, epoch)
        epoch_start = epoch * schedule.steps_per_epoch
        epoch_end = epoch_start + schedule.steps_per_epoch
        inputs: Iterator[tuple[Examples, Array | None]] = repeat((examples, order))
        if isinstance(examples, StreamingDataset):
            from gcart_jax.training.streaming import prefetch_batches

            steps = range(step, epoch_end)
            batches = prefetch_batches(examples, schedule, np.asarray(order), steps)
            inputs = zip(batches, repeat(None))
        first_step = step
        first_step_time = time.perf_counter()
        while step < epoch_end:
            start_time = time.perf_counter()
            step_count = min(steps_per_report, epoch_end - step)
            for _ in range(step_count):
                state = trainer.step(run_key, state, *next(inputs), schedule.batch_size(step))
                step += 1
            sums = jax.device_get(state.epoch_sums)
            now = time.perf_counter()
            # All processes report at the same steps, so that they can stop at the same step.
            steps_per_report, should_continue = all_reduce_min(
                math.ceil(step_count * _REPORT_INTERVAL_SECONDS / (now - start_time)),
                int(not should_stop()),
            )
            if not math.isfinite(sums["loss"]):
                raise build_divergence_error("loss", step)
            example_count = schedule.count_examples_between(epoch_start, step)
            means = {name: float(total) / example_count for name, total in sums.items()}
            rate = schedule.count_examples_between(first_step, step) / (now - first_step_time)
            yield TrainProgress(
                step, epoch + 1, step == epoch_end, means, rate, state, not should_continue
            )
            if not should_continue:
                return


def build_divergence_error(quantity: str, step: int) -> GcartError:
    return GcartError(
        f"The {quantity} became NaN or infinite by step {step}. The saved checkpoints are intact. "
        "Try a lower train.learning_rate with another --out."
    )


@contextmanager
def defer_signals() -> Iterator[Callable[[], bool]]:
    """Defer the first SIGINT or SIGTERM to the end of the block, and yield a test for it."""
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (None, signal.SIG_IGN):
                handlers[number] = signal.getsignal(number)
    received: list[int] = []

    def restore_handlers() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def record_signal(number: int, frame: object) -> None:
        received.append(number)
        restore_handlers()  # A second signal takes effect immediately.

    for number in handlers:
        signal.signal(number, record_signal)
    try:
        yield lambda: bool(received)
    finally:
        restore_handlers()
    if received:
        signal.raise_signal(received[0])
