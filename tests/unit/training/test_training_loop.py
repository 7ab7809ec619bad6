"""The training loop, with an objective that only records its inputs."""

import functools
import math
from dataclasses import dataclass
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcart_jax.config.schema import TrainConfig
from gcart_jax.training.loop import train
from gcart_jax.training.objective import LossAux, Objective
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer

EXAMPLE_COUNT = 21
EPOCHS = 4
BATCH_SIZES = [8, 7, 20, 100]


@dataclass(frozen=True)
class RecordingObjective(Objective):
    metric_names = ("value",)

    def initialize_variables(self, key, batch, start):
        return {
            "params": {"w": jnp.zeros(())},
            "examples": jnp.full(EXAMPLE_COUNT, -1),
            "random_values": jnp.zeros(3),
        }

    def loss(self, key, variables, batch):
        updated = {
            "examples": jnp.concatenate([variables["examples"][len(batch) :], batch]),
            "random_values": jnp.append(variables["random_values"][1:], jax.random.uniform(key)),
        }
        return variables["params"]["w"], LossAux(updated, {"value": batch.mean()})


def start_training(batch_size, seed=0):
    config = TrainConfig(EPOCHS, batch_size, learning_rate=0.1)
    trainer = Trainer(RecordingObjective(), Schedule(config, EXAMPLE_COUNT))
    key = jax.random.key(seed)
    examples = jnp.arange(EXAMPLE_COUNT)
    return train(trainer, key, trainer.initialize_state(key, examples, {}), examples)


def collect_epochs(batch_size, seed=0):
    """Return the progress at the end of each epoch, with its state copied to the host."""
    return [
        progress._replace(state=jax.tree.map(np.array, progress.state))
        for progress in start_training(batch_size, seed)
        if progress.ends_epoch
    ]


get_cached_epochs = functools.cache(collect_epochs)


def collect_values(name, seed):
    return np.concatenate([epoch.state.variables[name] for epoch in collect_epochs(8, seed)])


@pytest.mark.parametrize(("batch_size", "step_count"), [(8, 3), (7, 3), (20, 2), (100, 1)])
def test_epoch_uses_every_example_once(batch_size, step_count):
    for number, progress in enumerate(get_cached_epochs(batch_size), start=1):
        assert progress.step == number * step_count
        assert sorted(progress.state.variables["examples"]) == list(range(EXAMPLE_COUNT))
    assert number == EPOCHS


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
def test_epoch_mean_is_weighted_by_batch_size(batch_size):
    means = [progress.means["value"] for progress in get_cached_epochs(batch_size)]
    assert means == pytest.approx([10] * EPOCHS)


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
def test_order_is_reshuffled_each_epoch(batch_size):
    first, second, *_ = get_cached_epochs(batch_size)
    assert (first.state.variables["examples"] != second.state.variables["examples"]).any()


def test_each_step_gets_a_distinct_key():
    assert len(set(collect_values("random_values", 1))) == 3 * EPOCHS


@pytest.mark.parametrize("name", ["examples", "random_values"])
def test_seed_determines_randomness(name):
    assert_array_equal(collect_values(name, 1), collect_values(name, 1))
    assert (collect_values(name, 1) != collect_values(name, 2)).any()


def test_cosine_schedule_changes_once_per_epoch():
    # Under a constant gradient, each Adam step moves the parameter by the learning rate.
    weights = [0] + [epoch.state.variables["params"]["w"] for epoch in get_cached_epochs(8)]
    rates = [0.1 * (1 + math.cos(math.pi * epoch / EPOCHS)) / 2 for epoch in range(EPOCHS)]
    assert_allclose(-np.diff(weights), 3 * np.array(rates), rtol=1e-4)


def test_step_donates_its_state():
    first, *_, last = (progress.state for progress in start_training(100))
    assert first.variables["params"]["w"].is_deleted()
    assert not last.variables["params"]["w"].is_deleted()


def test_steps_between_reports_do_not_read_the_device(monkeypatch):
    monkeypatch.setattr("gcart_jax.training.loop._REPORT_INTERVAL_SECONDS", 1e9)
    reads = []

    class State:
        step = property(lambda _: reads.append("step") or 0)
        epoch_sums = property(lambda _: reads.append("sums") or {"loss": 1.0})

    schedule = Schedule(TrainConfig(epochs=2, batch_size=1), example_count=50)
    trainer = SimpleNamespace(schedule=schedule, shuffle=lambda *_: None, step=lambda *_: State())
    assert [progress.step for progress in train(trainer, None, State(), None)] == [1, 50, 100]
    assert reads == ["step", "sums", "sums", "sums"]
