"""The JAX time for one training step of an enhancer, on a batch that is already on the device."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.cases import Case, Scale, make_images
from benchmarks.measure_jax import get_device_peak_bytes
from benchmarks.timing import Measurement, time_repeats
from gcart_jax.arrays import PaddedPhotos
from gcart_jax.config.loading import load_config
from gcart_jax.enhancement.training.objective_factory import build_enhancer_objective
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer, TrainState

__all__ = ["get_device_peak_bytes", "measure_step", "prepare_step"]


def measure_step(case: Case, scale: Scale, directory: Path) -> Measurement:
    trainer, state, batch = prepare_step(case.method, scale.training_photo)
    key = jax.random.key(0)
    batch_size = trainer.schedule.full_batch_size

    def run_step() -> None:
        nonlocal state
        state = jax.block_until_ready(trainer.step(key, state, batch, None, batch_size))

    return time_repeats(run_step, scale.repeats)


def prepare_step(name: str, photo_size: tuple[int, int]) -> tuple[Trainer, TrainState, Any]:
    """Return a built-in config's trainer, its initial state and a batch of its size."""
    config: Any = load_config([name])
    batch_size = config.train.batch_size
    batch: Any = make_images((batch_size, *(config.data.size or photo_size)))
    if config.data.size is None:
        batch = PaddedPhotos(batch, np.ones(batch.shape[:3], bool))
    elif config.objective == "paired":
        scenes = np.concatenate([batch // 4, batch], axis=-1) / np.float32(255)
        batch = scenes, np.zeros(batch_size, np.int32)
    trainer = Trainer(build_enhancer_objective(config), Schedule(config.train, 500 * batch_size))
    batch = jax.device_put(batch)
    return trainer, trainer.initialize_state(jax.random.key(0), batch, {}), batch
