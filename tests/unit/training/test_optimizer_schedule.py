"""Learning-rate schedules, and each optimizer's update."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.config.schema import TrainConfig
from gcart_jax.training.optimizer import Schedule, build_optimizer


@pytest.mark.parametrize(
    ("settings", "expected_factors"),
    [
        ({"schedule": "linear", "schedule_per": "step"}, [1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6]),
        ({"schedule": "linear"}, [1, 1, 2 / 3, 2 / 3, 1 / 3, 1 / 3]),
        ({"warmup_epochs": 1.5, "schedule_per": "step"}, [1 / 3, 2 / 3, 1, 1, 0.75, 0.25]),
        ({"warmup_epochs": 1.0, "schedule": "constant"}, [0.5, 1, 1, 1, 1, 1]),
    ],
)
def test_learning_rate_follows_warmup_and_decay(settings, expected_factors):
    schedule = Schedule(TrainConfig(3, 1, learning_rate=0.1, **settings), example_count=2)
    factors = [float(schedule.learning_rate(step)) / 0.1 for step in range(6)]
    assert_allclose(factors, expected_factors, rtol=1e-5)


def test_paper_recipe_has_49_steps_per_epoch():
    schedule = Schedule(TrainConfig(), 50_000)
    assert [schedule.batch_size(step) for step in range(50)] == [1024] * 48 + [848, 1024]


@pytest.mark.parametrize(
    ("settings", "expected_direction"),
    [
        ({"optimiser": "sgd"}, [1.9 * 3, 1.9 * -4]),
        ({"optimiser": "sgd", "nesterov": True}, [2.71 * 3, 2.71 * -4]),
        ({"optimiser": "sgd", "momentum": 0, "clip_norm": 1, "weight_decay": 0.5}, [5.6, 4.2]),
        ({"optimiser": "adam", "weight_decay": 0.5}, [1, 1]),
        ({"optimiser": "adamw", "weight_decay": 0.5}, [6, 4]),
    ],
)
def test_second_update_matches_pytorch(settings, expected_direction):
    config = TrainConfig(learning_rate=0.1, schedule="constant", **settings)
    optimizer = build_optimizer(Schedule(config, 1))

    @jax.jit
    def compute_second_update(params, gradients):
        _, state = optimizer.update(gradients, optimizer.init(params), params)
        return optimizer.update(gradients, state, params)[0]

    updates = compute_second_update({"w": np.float32([10, 10])}, {"w": np.float32([3, -4])})
    assert_allclose(-10 * np.array(updates["w"]), expected_direction, rtol=1e-4)
