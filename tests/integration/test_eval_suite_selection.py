"""The flags that select the suite, the split and the checkpoints that `eval` scores."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gcart_jax.datasets.cifar10c import CIFAR10C_EXTRAS, CIFAR10C_STANDARD
from gcart_jax.evaluation.predictors import JaxPredictor
from gcart_jax.evaluation.suites import get_suite
from tests.helpers.cifar10c import write_cifar10c
from tests.helpers.datasets import CLASSES, make_tiny_splits, write_class_directories, write_parquet


def predict_first_pixel(variables, images):
    return jax.nn.one_hot(jnp.round(255 * images[:, 0, 0, 0]).astype(int), 3)


@pytest.fixture
def first_pixel_classifier(monkeypatch):
    """Replace every model with one that predicts the value of the first pixel."""
    monkeypatch.setattr("gcart_jax.datasets.cifar10c.CIFAR10_CLASSES", CLASSES)
    predictor = JaxPredictor(predict_first_pixel, {})
    monkeypatch.setattr(JaxPredictor, "from_model", lambda model: predictor)


@pytest.mark.usefixtures("first_pixel_classifier")
@pytest.mark.parametrize("file_count", [15, 2])
def test_cifar10c_mean_covers_available_standard_corruptions(
    run_cli, run_copy, tmp_path, file_count
):
    accuracies = dict.fromkeys(CIFAR10C_STANDARD[:file_count], 0.8)
    source = write_cifar10c(tmp_path / "c", accuracies | dict.fromkeys(CIFAR10C_EXTRAS, 0))
    result_path = tmp_path / "result.json"
    flags = ["--suite=cifar10c", "--data.source", source, "--out", result_path]
    output = run_cli("eval", "--run", run_copy, *flags)
    result = json.loads(result_path.read_text())
    assert (result["mean"], result["count"], len(result["corruptions"])) == (80, 5, file_count)
    assert result["extras"] == {name: [0] * 5 for name in CIFAR10C_EXTRAS}
    assert result["data"]["clean"]["count"] == 9
    assert re.search(r"clean.* 9 test", output)
    assert result["missing"] == list(CIFAR10C_STANDARD[file_count:])
    assert ("subset" in output) == (file_count < 15)


@pytest.mark.usefixtures("first_pixel_classifier")
def test_cifar10c_predictions_name_each_cell(run_cli, run_copy, tmp_path):
    source = write_cifar10c(tmp_path / "c", {"snow": 1, "fog": 0})
    path = tmp_path / "predictions.csv"
    flags = ["--suite=cifar10c", "--data.source", source, "--predictions", path]
    run_cli("eval", "--run", run_copy, *flags)
    rows = [line.split(",") for line in path.read_text().splitlines()[1:]]
    assert len(rows) == 2 * 25 + 9
    assert {(row[1], row[3] == row[4]) for row in rows[:50]} == {("snow", True), ("fog", False)}
    assert [row[:3] for row in rows[49:51]] == [["4", "fog", "5"], ["0", "clean", "0"]]


@pytest.mark.usefixtures("first_pixel_classifier")
def test_sweep_scores_cifar10c_once(run_cli, tiny_config, tmp_path, monkeypatch):
    source = write_cifar10c(tmp_path / "c", {"snow": 0.8})
    flags = ["--sweep.methods=[gcart]", "--sweep.cifar10c", source, "--out", tmp_path / "runs"]
    run_cli("sweep", "--config", tiny_config, *flags)
    (path,) = tmp_path.glob("runs/*/evaluations/cifar10c-*.json")
    assert json.loads(path.read_text())["corruptions"] == {"snow": [80] * 5}
    monkeypatch.setattr("gcart_jax.evaluation.replay.evaluate_classifier", pytest.fail)
    assert str(path) in run_cli("sweep", "--config", tiny_config, *flags)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("--sweep.suites=[cifar10c]", "sweep.cifar10c"), ("--sweep.cifar10c={}", "no output named")],
)
def test_sweep_rejects_cifar10c_before_training(
    run_cli_expect_error, tiny_config, tmp_path, flag, expected
):
    flag = flag.format(write_cifar10c(tmp_path / "c", {"snow": 1}))
    flags = ["--sweep.methods=[gcart]", flag, "--out", tmp_path / "runs"]
    assert expected in run_cli_expect_error("sweep", "--config", tiny_config, *flags)
    assert not (tmp_path / "runs").exists()


def test_invalid_cifar10c_file_fails_with_one_line(run_cli_expect_error, finished_run, tmp_path):
    source = write_cifar10c(tmp_path / "c", {"snow": 1})
    np.save(source / "fog.npy", np.array([{}]))
    flags = ["--suite=cifar10c", "--data.source", source]
    assert "fog.npy" in run_cli_expect_error("eval", "--run", finished_run, *flags)


def test_source_without_training_split_is_scored_by_either_split(run_cli, run_copy, tmp_path):
    pixels, labels = make_tiny_splits()["test"]
    splits = {"test": (pixels, labels), "validation": (pixels[:4], labels[:4])}
    source = write_parquet(tmp_path / "night", splits)
    result_path = tmp_path / "result.json"
    for split, (_, labels) in splits.items():
        flags = ["--data.source", source, "--data.split", split, "--suite=camera"]
        run_cli("eval", "--run", run_copy, *flags, "--out", result_path, "--overwrite")
        result = json.loads(result_path.read_text())
        assert (result["count"], result["data"]["split"]) == (len(labels), split)
        assert result["data"]["source"] == str(source)
        assert list(result["corruptions"]) == list(get_suite("camera"))


def test_missing_validation_split_does_not_fall_back_to_test_split(
    run_cli_expect_error, run_copy, tmp_path
):
    source = write_class_directories(tmp_path / "images", make_tiny_splits())
    flags = ["--data.source", source, "--data.split=validation"]
    message = run_cli_expect_error("eval", "--run", run_copy, *flags)
    assert re.search(r"validation'? split", message)


def test_step_all_scores_every_kept_checkpoint(run_cli, run_copy, tmp_path):
    output = run_cli("eval", "--run", run_copy, "--step", "all")
    assert re.findall(r"(?m)^\s*(\d+)\s", output) == ["3", "6", "9"]
    run_cli("eval", "--run", run_copy, "--step", "all", "--out", tmp_path / "all.json")
    results = json.loads((tmp_path / "all.json").read_text())
    saved_paths = [run_copy / f"evaluations/paper-step{step}.json" for step in (3, 6, 9)]
    assert results == [json.loads(path.read_text()) for path in saved_paths]
    assert len({result["weights"] for result in results}) == 3
