"""Training with the guard objective and a teacher."""

import jax
import numpy as np
import pytest

import gcart_jax


@pytest.fixture(scope="module")
def photos(tiny_config):
    return tiny_config.parent / "images" / "test"


@pytest.fixture(scope="module")
def guards(finished_run, photos, tmp_path_factory):
    """Two runs that differ only in the teacher's weights."""
    overrides = {"data.source": photos, "data.size": [16, 16], "data.crops": 8, "train.epochs": 1}
    directory = tmp_path_factory.mktemp("guards")
    return [
        gcart_jax.train(
            "guard",
            overrides=overrides
            | {"teacher.model": finished_run / "checkpoints" / step, "out": directory / step},
        )
        for step in ("3", "9")
    ]


def test_guard_weights_depend_on_teacher_gradient(guards):
    first, second = guards
    assert not jax.tree.all(jax.tree.map(np.array_equal, first.variables, second.variables))


def test_compare_rejects_guard_training_images(
    guards, finished_run, photos, run_cli_expect_error, tmp_path
):
    flags = "--model", finished_run, "--data.source", photos, "--methods", guards[1].run.path
    message = run_cli_expect_error("compare", *flags, "--out", tmp_path / "comparison.json")
    assert "training images" in message
