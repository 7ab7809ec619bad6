"""Evaluating a trained classifier's checkpoints."""

import json
import shutil

import numpy as np
import pytest

import gcart_jax
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.errors import GcartError, ModelError
from gcart_jax.evaluation.replay import evaluate_classifier
from gcart_jax.evaluation.suites import get_suite
from tests.helpers.datasets import (
    make_labeled_images,
    make_tiny_splits,
    write_class_directories,
    write_parquet,
)


def test_eval_reproduces_the_result_of_training(run_cli, finished_run, tmp_path):
    run_cli("eval", "--run", finished_run, "--out", tmp_path / "result.json")
    result = json.loads((tmp_path / "result.json").read_text())
    assert result == json.loads((finished_run / "evaluations/paper-step9.json").read_text())
    assert (result["suite"], result["count"], result["step"]) == ("paper", 9, 9)


def test_eval_prints_each_severity_and_the_mean(run_cli, finished_run, tmp_path):
    output = run_cli("eval", "--run", finished_run, "--out", tmp_path / "result.json")
    result = json.loads((tmp_path / "result.json").read_text())
    for name in get_suite("paper"):
        (row,) = (line.split() for line in output.splitlines() if line.startswith(name))
        accuracies = result["corruptions"][name]
        expected = [*accuracies, np.mean(accuracies)]
        assert list(map(float, row[1:])) == pytest.approx(expected, abs=0.006)


def test_earlier_step_is_scored_with_its_weights(run_cli, run_copy):
    run_cli("eval", "--run", run_copy, "--step", 3, "--suite", "clean")
    result = json.loads((run_copy / "evaluations/clean-step3.json").read_text())
    pixels, labels = make_tiny_splits()["test"]
    early_logits, final_logits = (gcart_jax.load(run_copy, step).predict(pixels) for step in (3, 9))
    assert not np.allclose(early_logits, final_logits)
    assert result["clean"] == pytest.approx(100 * np.mean(early_logits.argmax(-1) == labels))
    assert result["corruptions"] == {}


def test_other_source_is_matched_by_class_name_and_saved_separately(run_cli, run_copy, tmp_path):
    original_file = run_copy / "evaluations/paper-step9.json"
    original_text = original_file.read_text()
    pixels, labels = make_tiny_splits()["test"]
    source = write_class_directories(tmp_path / "other", {"test": (pixels, labels)})
    shutil.rmtree(source / "test" / "bird")
    run_cli("eval", "--run", run_copy, "--data.source", source)
    (new_file,) = set(original_file.parent.iterdir()) - {original_file}
    is_correct = gcart_jax.load(run_copy).predict(pixels).argmax(-1) == labels
    assert json.loads(new_file.read_text())["clean"] == pytest.approx(100 * is_correct[3:].mean())
    assert original_file.read_text() == original_text


def test_images_of_another_size_are_rejected(finished_run, tmp_path):
    source = write_parquet(tmp_path, {"test": make_labeled_images(4, 0)})
    with pytest.raises(GcartError, match=r"32x32.*12x8"):
        evaluate_classifier(gcart_jax.load(finished_run), EvalConfig(source=str(source)))


def test_missing_step_lists_the_saved_steps(finished_run):
    with pytest.raises(ModelError, match=r"step 4.*3, 6, 9"):
        gcart_jax.load(finished_run, 4)


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["--suite", "fog"], "paper, camera, clean, cifar10c"),
        (["--batch_size", 0], "batch"),
        (["--data.test_limit", 0], "data.test_limit"),
    ],
)
def test_invalid_flag_is_rejected(run_cli_expect_error, finished_run, flags, expected_text):
    assert expected_text in run_cli_expect_error("eval", "--run", finished_run, *flags)


def test_result_does_not_overwrite_another_file(run_cli_expect_error, run_copy):
    message = run_cli_expect_error("eval", "--run", run_copy, "--out", run_copy / "run.json")
    assert "not a result file" in message
    assert gcart_jax.load(run_copy).step == 9
