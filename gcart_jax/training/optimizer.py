"""The step and learning-rate schedule, and the optimizer as one Optax chain."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import optax
from flax.traverse_util import path_aware_map
from jaxtyping import Array

from gcart_jax.config.schema import TrainConfig
from gcart_jax.training.objective import ParamPath

RateFactor = Callable[[ParamPath, Array], Array | float]
"""Maps a parameter's path and the epoch to a multiplier of its learning rate."""


@dataclass(frozen=True)
class Schedule:
    """Steps count from 0. Each example is used once per epoch, so the last batch may be short."""

    config: TrainConfig
    example_count: int

    @property
    def full_batch_size(self) -> int:
        return min(self.config.batch_size, self.example_count)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.example_count / self.full_batch_size)

    @property
    def total_steps(self) -> int:
        return self.config.epochs * self.steps_per_epoch

    def count_examples_before(self, step: int) -> int:
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        return epoch * self.example_count + batch_index * self.full_batch_size

    def count_examples_between(self, start: int, end: int) -> int:
        return self.count_examples_before(end) - self.count_examples_before(start)

    def batch_size(self, step: int) -> int:
        return self.count_examples_between(step, step + 1)

    def learning_rate(self, step: int | Array) -> Array:
        """Return the rate at `step`: a linear warm-up, then the decay over the remaining steps.

        The cosine is rate · (1 + cos(π · fraction)) / 2, as in PyTorch's CosineAnnealingLR.
        """
        peak_rate = self.config.learning_rate
        warmup_steps = int(self.config.warmup_epochs * self.steps_per_epoch)
        interval = self.steps_per_epoch if self.config.schedule_per == "epoch" else 1
        interval_count = math.ceil((self.total_steps - warmup_steps) / interval)
        decay = {
            "cosine": optax.cosine_decay_schedule(peak_rate, interval_count),
            "linear": optax.linear_schedule(peak_rate, 0, interval_count),
            "constant": optax.constant_schedule(peak_rate),
        }[self.config.schedule]
        rate = jnp.asarray(decay((step - warmup_steps) // interval))
        if not warmup_steps:
            return rate
        return jnp.where(step < warmup_steps, peak_rate * (step + 1) / warmup_steps, rate)


def build_optimizer(
    schedule: Schedule, rate_factor: RateFactor = lambda *_: 1.0
) -> optax.GradientTransformation:
    """Build the optimizer. Its stages are named, so stored keys do not depend on which are used."""
    config = schedule.config
    identity = optax.identity()
    direction = optax.scale_by_adam(*config.adam_betas, config.adam_epsilon)
    decay_mask = None
    norm_constraint = identity
    if config.optimiser == "sgd":
        direction = optax.trace(config.momentum, config.nesterov)
    elif config.optimiser == "muon":
        from gcart_jax.training import muon

        direction = muon.build_muon(config, adam=direction)
        decay_mask = muon.build_decay_mask
        norm_constraint = muon.build_norm_constraint() if config.fix_kernel_norms else identity
    decay = identity
    if config.weight_decay:
        decay = optax.add_decayed_weights(config.weight_decay, decay_mask)
    is_l2 = config.optimiser in ("adam", "sgd")  # As in PyTorch.
    return optax.named_chain(
        ("clip", optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else identity),
        ("l2", decay if is_l2 else identity),
        ("direction", direction),
        ("decay", identity if is_l2 else decay),
        ("rate", _scale_by_rates(schedule, rate_factor)),
        ("norms", norm_constraint),
    )


def _scale_by_rates(schedule: Schedule, rate_factor: RateFactor) -> optax.GradientTransformation:
    scale = optax.scale_by_learning_rate(schedule.learning_rate)

    def scale_updates(
        updates: optax.Updates, state: optax.ScaleByScheduleState, params: optax.Params = None
    ) -> tuple[optax.Updates, optax.ScaleByScheduleState]:
        epoch = state.count // schedule.steps_per_epoch
        updates, state = scale.update(updates, state)
        return path_aware_map(lambda path, array: array * rate_factor(path, epoch), updates), state

    return optax.GradientTransformation(scale.init, scale_updates)
