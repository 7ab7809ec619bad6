"""The trained classifiers that are distributed with the package."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax.config.loading import list_built_in_runs, load_config
from gcart_jax.runs.result_files import load_saved_results
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.photos import make_dark_photo, open_image, save_image

FAST_RUNS = ["baseline", "gcart", "gcart_plus"]
LONG_RUN_OVERRIDES = {
    "name": "gcart_plus_long",
    "augment.cutout": 8,
    "augment.night": 0.12,
    "augment.glare": 0.14,
}
CONFIG_ARGUMENTS = {
    **{name: ([name, "fast"], {}) for name in FAST_RUNS},
    "gcart_plus_long": (["gcart_plus", "long"], LONG_RUN_OVERRIDES),
}


def get_builtin_file_sizes():
    paths = [path for run in list_built_in_runs().values() for path in run.rglob("*")]
    return {path: path.stat().st_size for path in paths if path.is_file()}


def read_test_results(model):
    """Return the model's stored CIFAR-10 test results, by suite."""
    return {
        result["suite"]: result
        for result in load_saved_results(model.run)
        if (result["data"]["source"], result["data"]["split"]) == ("cifar10", "test")
    }


@pytest.fixture(scope="module")
def models():
    return {name: gcart_jax.load(name) for name in CONFIG_ARGUMENTS}


@pytest.mark.parametrize("name", CONFIG_ARGUMENTS)
def test_builtin_run_matches_its_config(models, name):
    assert models[name].run.config == load_config(*CONFIG_ARGUMENTS[name])


@pytest.mark.parametrize("name", CONFIG_ARGUMENTS)
def test_builtin_results_belong_to_the_stored_weights(models, name):
    results = read_test_results(models[name])
    assert {result["weights"] for result in results.values()} == {models[name].digest}


@pytest.mark.parametrize("name", CONFIG_ARGUMENTS)
def test_builtin_results_match_the_docs(models, name):
    results = read_test_results(models[name])
    accuracies = [
        results["paper"]["clean"],
        *map(np.mean, results["paper"]["corruptions"].values()),
        results["camera"]["mean"],
    ]
    row = " | ".join(f"{accuracy:.2f}" for accuracy in accuracies)
    pages = [path.read_text() for path in (REPOSITORY_ROOT / "docs").glob("*.md")]
    assert any(row in page.replace("**", "") for page in pages), row


def test_builtin_runs_are_within_their_size_limits():
    sizes = get_builtin_file_sizes()
    assert sum(sizes.values()) <= 20e6
    for name in CONFIG_ARGUMENTS:
        assert sum(size for path, size in sizes.items() if name in path.parts) <= 10e6


@pytest.fixture
def photo(tmp_path, monkeypatch):
    """A one-image dataset in the working directory. The test must not modify a built-in run."""
    monkeypatch.chdir(tmp_path)
    initial_sizes = get_builtin_file_sizes()
    yield save_image(make_dark_photo(32, 32), tmp_path / "data" / "cat" / "a.png")
    assert get_builtin_file_sizes() == initial_sizes


def test_eval_accepts_a_builtin_name(run_cli, photo):
    stdout = run_cli("eval", "--run", "gcart_plus", "--data.source", "data", "--suite", "clean")
    assert re.search(r"on 1 [\w -]*image", stdout)


def test_predict_accepts_a_builtin_name(run_cli, photo):
    assert "%" in run_cli("predict", "--run", "gcart_plus", photo)


def test_enhance_accepts_a_builtin_name(run_cli, photo, models):
    run_cli("enhance", photo, "b.png", "--method", "gcart_plus")
    assert_array_equal(open_image("b.png"), models["gcart_plus"].enhance(make_dark_photo(32, 32)))


def test_export_accepts_a_builtin_name(run_cli, photo, tmp_path):
    run_cli("export", "--run", "gcart", "--out", "gcart.safetensors")
    assert (tmp_path / "gcart.safetensors").is_file()


def test_report_accepts_builtin_names(run_cli, photo, models, tmp_path):
    run_cli("report", *FAST_RUNS, "--out", "report", "--quick")
    accuracy, baseline_accuracy = (
        next(iter(load_saved_results(models[name].run)))["clean"]
        for name in ("gcart_plus", "baseline")
    )
    row = f"| gcart_plus | baseline | 1 | {accuracy - baseline_accuracy:+.2f} |"
    assert row in (tmp_path / "report" / "report.md").read_text()


def test_directory_takes_precedence_over_a_builtin_name(run_copy, monkeypatch):
    monkeypatch.chdir(run_copy.parent)
    run_copy.rename("gcart")
    assert gcart_jax.load("gcart").step == 9
