"""`gcart compare` on registered functions and runs. extras/ has the ONNX and PyTorch models."""

import contextlib
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest

import gcart_jax
from gcart_jax.cli.main import main
from gcart_jax.compare import comparison, sampling, timing
from gcart_jax.errors import GcartError
from tests.helpers.color_classifier import (
    COLOR_NAMES,
    classify_by_threshold,
    register_color_plugins,
    run_comparison,
    write_color_dataset,
)


@pytest.fixture(scope="module", autouse=True)
def color_plugins():
    with register_color_plugins():
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """36 labeled images, in a directory whose name is an HTML tag."""
    return write_color_dataset(tmp_path_factory.mktemp("colors") / "<b>")


@pytest.fixture(scope="module")
def command_output(source, tmp_path_factory):
    """The printed text, the result and the page of a comparison in which auto_levels is best."""
    out = tmp_path_factory.mktemp("comparison") / "result.json"
    command = ["compare", "--model", "threshold", "--data.source", str(source), "--suite", "dusk"]
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        assert main([*command, "--methods", "gamma_1.5", "auto_levels", "--out", str(out)]) == 0
    return SimpleNamespace(
        printed=stdout.getvalue(),
        result=json.loads(out.read_text()),
        page=out.with_suffix(".html").read_text(),
    )


@pytest.fixture
def empty_figures(monkeypatch):
    """Skip Matplotlib's rendering."""
    monkeypatch.setattr("gcart_jax.reports.plots._encode_png", lambda figure: b"")


def test_scores_without_a_frontend_match_evaluate(command_output, source):
    expected = gcart_jax.evaluate(classify_by_threshold, source, "dusk", classes=COLOR_NAMES)
    actual = command_output.result["methods"]["none"]
    assert actual["clean"] == expected["clean"] == 100
    assert actual["mean"] == pytest.approx(expected["mean"])


def test_frontend_with_the_largest_gain_is_recommended(command_output):
    assert command_output.result["methods"]["auto_levels"]["mean"] > 90
    assert command_output.result["recommended"] == "auto_levels"


def test_verdict_is_printed(command_output):
    assert command_output.result["verdict"] in command_output.printed


def test_page_has_two_figures(command_output):
    assert command_output.page.count("<img") == 2


def test_page_escapes_the_source_name(command_output):
    assert "<b>" not in command_output.page
    assert "&lt;b&gt;" in command_output.page


def test_frontend_without_gain_is_not_recommended(source):
    result = run_comparison(source, methods=["baseline"], suite="dusk")
    assert result["recommended"] == "none"
    assert "No front-end is recommended" in result["verdict"]


def test_model_at_chance_level_is_reported(source):
    def classify_wrongly(images):
        return np.roll(images.mean((1, 2)), 1, axis=1).tolist()

    gcart_jax.register_model("wrong", classify_wrongly, classes=COLOR_NAMES)
    result = run_comparison(source, model="wrong", methods=["baseline"], suite="dusk")
    assert "no better than chance" in result["verdict"]


def test_unlabeled_images_are_scored_by_agreement(source):
    result = run_comparison(source / "green", methods=["auto_levels"], suite="dusk")
    assert (result["score"], result["count"]) == ("agreement", 12)
    assert result["methods"]["none"]["clean"] == 100
    assert result["methods"]["none"]["mean"] < 50


def test_no_labels_scores_agreement_on_the_test_split(run_cli, tmp_path, empty_figures):
    write_color_dataset(tmp_path / "images" / "train", 2)
    write_color_dataset(tmp_path / "images" / "test", 1)
    out = tmp_path / "result.json"
    command = ("compare", "--model", "threshold", "--data.source", tmp_path / "images")
    run_cli(*command, "--suite", "dusk", "--methods", "he", "--no_labels", "--out", out)
    result = json.loads(out.read_text())
    assert (result["score"], result["count"]) == ("agreement", 3)


class CountingModel:
    """Records each call's batch size, and exits on call number `exit_call`."""

    def __init__(self):
        self.batch_sizes = []
        self.exit_call = None

    def predict(self, images):
        self.batch_sizes.append(len(images))
        if len(self.batch_sizes) == self.exit_call:
            raise SystemExit
        return classify_by_threshold(images)


SETUP_CALL_COUNT = 1 + timing.REPEAT_COUNT
SAMPLED_OPTIONS = {"model": "counting", "methods": ["gamma_2.2"], "suite": "dusk"}


@pytest.fixture
def counting_model(monkeypatch):
    """The model `counting`, with a default limit of 30 images and a save after every batch."""
    monkeypatch.setattr(sampling, "_MAX_DEFAULT_IMAGE_COUNT", 30)
    monkeypatch.setattr(comparison, "_SECONDS_BETWEEN_SAVES", -1)
    model = CountingModel()
    gcart_jax.register_model("counting", lambda images: model.predict(images), classes=COLOR_NAMES)
    return model


def test_large_set_is_scored_at_one_severity_per_image(source, counting_model):
    result = run_comparison(source, **SAMPLED_OPTIONS)
    assert (result["count"], result["severities"]) == (30, "one")
    # Each image has a clean and a corrupted cell, for each of two methods.
    assert sum(counting_model.batch_sizes[SETUP_CALL_COUNT:]) == 30 * 2 * 2


def test_interrupted_comparison_resumes_with_equal_scores(source, counting_model):
    expected = run_comparison(source, **SAMPLED_OPTIONS)
    counting_model.batch_sizes.clear()
    counting_model.exit_call = SETUP_CALL_COUNT + 14  # In the fourth of five batches of four calls.
    with pytest.raises(SystemExit):
        run_comparison(source, **SAMPLED_OPTIONS)
    counting_model.batch_sizes.clear()
    actual = run_comparison(source, **SAMPLED_OPTIONS)
    assert len(counting_model.batch_sizes) == SETUP_CALL_COUNT + 2 * 4
    for method, scores in expected["methods"].items():
        assert actual["methods"][method]["corruptions"] == scores["corruptions"]


def test_clean_score_of_a_run_matches_evaluate(finished_run, tiny_config):
    source = tiny_config.parent / "images"
    result = run_comparison(source, model=finished_run, methods=["guard"])
    expected = gcart_jax.evaluate(gcart_jax.load(finished_run), source, "clean")["clean"]
    assert result["methods"]["none"]["clean"] == pytest.approx(expected)


def test_training_images_of_a_run_are_rejected(
    run_cli_expect_error, finished_run, tiny_config, tmp_path
):
    command = ("compare", "--model", finished_run, "--methods", "he", "--out", tmp_path / "a.json")
    message = run_cli_expect_error(*command, "--data.source", tiny_config.parent / "images/train")
    assert "22" in message.replace(str(finished_run), "")
    assert f"--model {finished_run}" in message


@pytest.fixture
def pooled_options(tmp_path):
    """A model with an ignored output that scores highest, and with red split over two outputs."""

    def predict(images):
        red, green, blue = 9 * classify_by_threshold(images).T
        return np.stack([red + 9, blue, red - 0.7, green, red - 0.7], axis=1)

    gcart_jax.register_model("pooled", predict)
    path = tmp_path / "names.txt"
    path.write_text("-\nblue\nred\ngreen\nred\n")
    return {"model": "pooled", "methods": ["he"], "classes": str(path)}


def test_classes_file_pools_outputs(source, pooled_options):
    result = run_comparison(source, scores="logits", **pooled_options)
    assert result["methods"]["none"]["clean"] == 100


def test_pooling_requires_the_score_type(source, pooled_options):
    with pytest.raises(GcartError, match="--scores logits"):
        run_comparison(source, **pooled_options)


def test_second_comparison_keeps_the_first_result(
    run_cli, run_cli_expect_error, source, tmp_path, monkeypatch, empty_figures
):
    monkeypatch.chdir(tmp_path)
    gcart_jax.register_model("second", classify_by_threshold, classes=COLOR_NAMES)
    command = ("compare", "--data.source", source, "--suite", "clean", "--methods", "he", "--model")
    run_cli(*command, "threshold")
    assert "comparison-2.json" in run_cli(*command, "second")
    assert "--overwrite" in run_cli_expect_error(*command, "second", "--out", "comparison.json")
    names = {path.name: json.loads(path.read_text())["name"] for path in tmp_path.glob("*.json")}
    assert names == {"comparison.json": "threshold", "comparison-2.json": "second"}


def test_overwrite_replaces_an_earlier_result(run_cli, source, tmp_path, empty_figures):
    out = tmp_path / "result.json"
    command = ("compare", "--model", "threshold", "--data.source", source, "--suite", "clean")
    run_cli(*command, "--methods", "none", "--out", out)
    run_cli(*command, "--methods", "he", "--out", out, "--overwrite")
    assert list(json.loads(out.read_text())["methods"]) == ["none", "he"]


def test_saved_comparison_contains_no_absolute_path(
    run_cli, finished_run, run_copy, tiny_config, tmp_path, empty_figures
):
    same_name_run = run_copy.rename(run_copy.with_name(finished_run.name))
    out = tmp_path / "result.json"
    command = ("compare", "--model", finished_run, "--data.source", tiny_config.parent / "images")
    run_cli(*command, "--suite", "clean", "--methods", finished_run, same_name_run, "--out", out)
    result = json.loads(out.read_text())
    assert (result["name"], len(result["methods"])) == (finished_run.name, 3)
    for path in (out, out.with_suffix(".html")):
        assert str(finished_run.parents[1]) not in path.read_text()
