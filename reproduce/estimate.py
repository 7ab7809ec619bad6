"""Estimate a run's training time from a few steps on this device."""

import timeit
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.config.schema import Config
from gcart_jax.runtime.sharding import replicate_to_devices
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer
from gcart_jax.workflows.training import prepare_task

# A CPU's time per image is nearly constant above this, and one batch of 1,024 takes 20 s.
_MAX_BATCH_SIZE = 128
_TIMED_STEP_COUNT = 2
_UNIT_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def estimate_total_seconds(configs: Sequence[Config]) -> float:
    """Estimate the training time of all `configs`, timing one run for each recipe."""
    recipes: dict[Any, list[Config]] = {}
    for config in configs:
        recipes.setdefault((config.data, config.train), []).append(config)
    return sum(len(group) * _estimate_run_seconds(group[0]) for group in recipes.values())


def _estimate_run_seconds(config: Config) -> float:
    """Time the real training step, and scale it to all epochs of `config`."""
    if isinstance(config.data, PhotosConfig) and config.data.crops:
        # The step count is then independent of the photos, so few need decoding.
        config = replace(config, data=replace(config.data, train_limit=2))
    task = prepare_task(config, out=None)
    batch_size = min(config.train.batch_size, task.data.training_count, _MAX_BATCH_SIZE)
    rows = np.arange(batch_size)
    batch = replicate_to_devices(
        task.examples.read(rows, 0)
        if isinstance(task.examples, StreamingDataset)
        else jax.tree.map(lambda array: array[rows], task.examples)
    )
    schedule = Schedule(replace(config.train, batch_size=batch_size), batch_size)
    trainer, key = Trainer(task.objective, schedule), jax.random.key(config.seed)
    state = trainer.initialize_state(key, *replicate_to_devices((task.sample, task.start)))

    def run_step() -> None:
        nonlocal state
        state = jax.block_until_ready(trainer.step(key, state, batch, None, batch_size))

    # The minimum excludes the first step, which compiles.
    step_seconds = min(timeit.repeat(run_step, number=1, repeat=1 + _TIMED_STEP_COUNT))
    return step_seconds / batch_size * task.data.training_count * config.train.epochs


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit of which it holds at least two."""
    unit = next((name for name, size in _UNIT_SECONDS.items() if seconds >= 2 * size), "seconds")
    return f"{seconds / _UNIT_SECONDS[unit]:,.1f} {unit}"
