"""A run of the `fast` recipe, which trains FastNet with Muon."""

import shutil

import pytest
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.cli.main import main
from tests.helpers.datasets import make_labeled_images

TRAIN_DATA = make_labeled_images(48, 0, (16, 16))
TEST_IMAGES, TEST_LABELS = make_labeled_images(30, 1, (16, 16))
OVERRIDES = {
    "backbone.widths": [32],
    "train.epochs": 3,
    "train.batch_size": 8,
    "train.head_rate": 8,
    "train.bias_rate": 0.5,
}


def train_model(run):
    return gcart_jax.train("fast", "gcart", overrides=OVERRIDES | {"out": run}, data=TRAIN_DATA)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tmp_path_factory.mktemp("fast") / "run"


@pytest.fixture(scope="module")
def model(run):
    return train_model(run)


@pytest.fixture(scope="module")
def compact_run(model, run):
    path = run.with_name("compact")
    assert main(["export", "--run", str(run), "--out", str(path)]) == 0
    return path


def test_fast_recipe_generalizes_to_test_images(model):
    assert gcart_jax.evaluate(model, (TEST_IMAGES, TEST_LABELS), "clean")["clean"] > 90


def test_fast_recipe_resume_is_bit_identical(model, run, tmp_path):
    run_copy = shutil.copytree(run, tmp_path / "run")
    shutil.rmtree(run_copy / "checkpoints" / "18")
    assert train_model(run_copy).digest == model.digest


def test_compact_copy_predicts_like_its_source(model, compact_run):
    actual = gcart_jax.load(compact_run).predict(TEST_IMAGES)
    assert_allclose(actual, model.predict(TEST_IMAGES), atol=0.01)


def test_compact_copy_omits_the_optimizer_state(compact_run):
    files = [path for path in compact_run.rglob("*") if path.is_file()]
    assert not [path for path in files if "progress" in path.parts]


def test_export_never_overwrites_a_run(run_cli_expect_error, run, compact_run):
    message = run_cli_expect_error("export", "--run", run, "--out", compact_run, "--overwrite")
    assert str(compact_run) in message
