"""TensorBoard, the training callback, and `transfer.run`."""

import json

import jax
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gcart_jax
from gcart_jax.config.loading import load_config
from gcart_jax.errors import GcartError, OverlapError
from gcart_jax.runs.metrics import read_metrics
from gcart_jax.training.transfer import load_ancestors
from gcart_jax.workflows.training import prepare_task
from tests.helpers.datasets import CLASSES, make_tiny_splits, write_class_directories


def read_events(run):
    return EventAccumulator(str(run / "tensorboard")).Reload()


def test_tensorboard_has_the_config(finished_run):
    (event,) = read_events(finished_run).Tensors("config")
    stored = yaml.safe_load((finished_run / "config.yaml").read_text())
    assert yaml.safe_load(event.tensor_proto.string_val[0]) == stored


def test_tensorboard_has_the_final_scores_once(run_cli, tiny_config, run_copy):
    run_cli("train", "--config", tiny_config, "--out", run_copy)
    result = json.loads((run_copy / "evaluations/paper-step9.json").read_text())
    expected = {"clean": result["clean"], "darken": np.mean(result["corruptions"]["darken"])}
    for name, accuracy in expected.items():
        (event,) = read_events(run_copy).Scalars(f"final_paper/{name}")
        assert (event.step, event.value) == (3, pytest.approx(accuracy))


def test_holdout_accuracy_reaches_the_callback_the_metrics_and_tensorboard(
    run_cli, tiny_config, tmp_path
):
    rows = []
    run = tmp_path / "run"
    gcart_jax.train(tiny_config, overrides={"data.holdout": 6, "out": run}, callback=rows.append)
    assert [row | {"time": 0} for row in rows] == [row | {"time": 0} for row in read_metrics(run)]
    run_cli("eval", "--run", run, "--step=all", "--suite=clean", "--out", tmp_path / "steps.json")
    expected = [result["clean"] for result in json.loads((tmp_path / "steps.json").read_text())]
    assert [row["holdout_accuracy"] for row in rows] == expected
    assert_allclose(
        [event.value for event in read_events(run).Scalars("holdout_accuracy")], expected
    )


def test_test_split_is_not_scored_during_training(finished_run):
    assert "holdout_accuracy" not in read_metrics(finished_run)[0]


def test_new_run_starts_from_every_weight(tiny_config, finished_run, tmp_path):
    overrides = {
        "transfer.run": finished_run,
        "seed": 1,
        "train.epochs": 1,
        "out": tmp_path / "new",
    }
    model = gcart_jax.train(tiny_config, overrides=overrides | {"train.learning_rate": 1e-9})
    jax.tree.map(
        lambda actual, expected: assert_allclose(actual, expected, atol=1e-6),
        model.variables["params"],
        gcart_jax.load(finished_run).variables["params"],
    )


def build_transfer_config(tiny_config, run, overrides=None):
    return load_config([tiny_config], {"transfer.run": str(run)} | (overrides or {}))


def test_transfer_keeps_statistics_and_selects_outputs_by_name(tiny_config, finished_run):
    config = build_transfer_config(tiny_config, finished_run)
    variables, _ = load_ancestors(config, classes=["dog", "bird"])
    stored = gcart_jax.load(finished_run).variables
    jax.tree.map(assert_array_equal, variables["batch_stats"], stored["batch_stats"])
    kernel, stored_kernel = (v["params"]["backbone"]["head"]["kernel"] for v in (variables, stored))
    assert_array_equal(kernel, np.asarray(stored_kernel)[:, [2, 0]])


@pytest.mark.parametrize(
    ("overrides", "classes", "pattern"),
    [
        ({"backbone.widths": [4]}, CLASSES, "backbone.widths .* equal for transfer.run"),
        ({"frontend.bins": 8}, CLASSES, "frontend.bins 16, and this config has 8"),
        ({"transfer.frontend": "gcart"}, CLASSES, "Set one to null"),
        ({}, ["bird", "fish"], "no output named 'fish'.*backbone.pretrained"),
    ],
)
def test_transfer_rejects_other_weights(tiny_config, finished_run, overrides, classes, pattern):
    config = build_transfer_config(tiny_config, finished_run, overrides)
    with pytest.raises(GcartError, match=pattern):
        load_ancestors(config, classes=classes)


def test_transfer_rejects_scoring_the_ancestors_training_images(
    tiny_config, finished_run, tmp_path
):
    splits = make_tiny_splits()
    source = write_class_directories(tmp_path, {"train": splits["test"], "test": splits["train"]})
    config = build_transfer_config(tiny_config, finished_run, {"data.source": str(source)})
    with pytest.raises(OverlapError, match=r"transfer\.run"):
        prepare_task(config, None)
