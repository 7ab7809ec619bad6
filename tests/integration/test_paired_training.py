"""Training with the paired objective, and evaluating its runs."""

import json
import re
import shutil

import pytest

import gcart_jax
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    save_image,
    write_pairs,
)

SHORT_RUN = {"data.crops": 160, "train.batch_size": 8}


def train_gcart_photo(source, run_directory):
    overrides = SHORT_RUN | {
        "train.epochs": 3,
        "frontend.width": 8,
        "checkpoint.every_epochs": 1,
        "out": run_directory,
    }
    return gcart_jax.train("gcart_photo", overrides=overrides, data=source)


def write_test_pairs(directory, unseen_count):
    """Write one pair with a training reference, and `unseen_count` pairs of new scenes."""
    for index in range(unseen_count + 1):
        save_image(make_dark_photo(seed=50 + index), directory / "low" / f"{index}.png")
        reference = make_scene(seed=50 + index if index else 0)
        save_image(convert_to_uint8(reference), directory / "high" / f"{index}.png")
    return directory


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="module")
def enhancer(pairs, tmp_path_factory):
    return train_gcart_photo(pairs, tmp_path_factory.mktemp("runs") / "paired")


@pytest.fixture
def eval_command(enhancer, tmp_path):
    return "eval", "--run", enhancer.run.path, "--out", tmp_path / "result.json"


def test_training_reduces_error_on_unseen_pair(enhancer):
    photo = make_dark_photo(seed=9)
    target = 255 * make_scene(seed=9)
    assert abs(enhancer.enhance(photo) - target).mean() < 0.3 * abs(photo - target).mean()


def test_resume_is_bit_identical(enhancer, pairs, tmp_path):
    run_directory = shutil.copytree(enhancer.run.path, tmp_path / "run")
    shutil.rmtree(run_directory / "checkpoints" / str(enhancer.step))
    assert train_gcart_photo(pairs, run_directory).digest == enhancer.digest


def test_eval_rejects_training_pairs(eval_command, pairs, run_cli_expect_error):
    message = run_cli_expect_error(*eval_command, "--data.source", pairs)
    assert re.search(r"\b3 of (the )?3 pairs.*train", message)


def test_eval_rejects_new_input_with_training_reference(
    eval_command, run_cli_expect_error, tmp_path
):
    source = write_test_pairs(tmp_path / "test", unseen_count=0)
    message = run_cli_expect_error(*eval_command, "--data.source", source)
    assert re.search(r"\b1 of (the )?1 pairs.*train", message)


def test_eval_excludes_and_reports_small_overlap(eval_command, run_cli, tmp_path):
    source = write_test_pairs(tmp_path / "test", unseen_count=20)
    output = run_cli(*eval_command, "--data.source", source)
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["count"], result["repeats"]) == (20, 1)
    assert any(re.search(r"\b1 ", line) for line in output.splitlines() if "train" in line.lower())


def test_paired_objective_trains_another_frontend(pairs, tmp_path):
    overrides = SHORT_RUN | {
        "frontend.kind": "gcart",
        "train.objective": "paired",
        "train.epochs": 2,
        "train.learning_rate": 0.05,
        "out": tmp_path,
    }
    enhancer = gcart_jax.train("gcart_photo_lol", overrides=overrides, data=pairs)
    assert enhancer.enhance(make_dark_photo()).mean() > 2 * make_dark_photo().mean()
