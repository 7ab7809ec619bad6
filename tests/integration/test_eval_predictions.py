"""`eval --predictions` and `eval --adapt_batch_norm`."""

import csv
import json
from dataclasses import replace

import flax.linen as nn
import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import gcart_jax
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError
from gcart_jax.evaluation import batch_norm_adaptation
from gcart_jax.evaluation.accuracy import SplitPredictions
from gcart_jax.reports import prediction_file
from tests.helpers.datasets import CLASSES, make_tiny_splits, write_parquet

PIXELS, LABELS = make_tiny_splits()["test"]
COLUMNS = ["image", "corruption", "severity", "label", "prediction", "confidence"]


def read_rows(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def select_cell(rows, corruption, severity):
    return [
        row for row in rows if (row["corruption"], int(row["severity"])) == (corruption, severity)
    ]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_rows_agree_with_the_model_and_the_result(run_cli, run_copy, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(prediction_file, "_ROWS_PER_CHUNK", 50)
    path = tmp_path / f"predictions{suffix}"
    run_cli("eval", "--run", run_copy, "--predictions", path)
    rows = read_rows(path)
    assert (list(rows[0]), len(rows)) == (COLUMNS, 16 * 9)
    result = json.loads((run_copy / "evaluations/paper-step9.json").read_text())
    for name, accuracies in result["corruptions"].items():
        for severity, accuracy in enumerate(accuracies, start=1):
            cell = select_cell(rows, name, severity)
            assert_allclose(100 * np.mean([r["label"] == r["prediction"] for r in cell]), accuracy)
    clean_rows = select_cell(rows, "clean", 0)
    assert clean_rows[3]["image"].replace("\\", "/") == "test/cat/0003.png"
    expected = softmax(gcart_jax.load(run_copy).predict(PIXELS), -1).max(-1)
    assert_allclose([float(row["confidence"]) for row in clean_rows], expected, atol=1e-4)


def test_image_is_the_index_in_the_whole_split(run_cli, run_copy, tmp_path):
    source = write_parquet(tmp_path / "data", make_tiny_splits())
    flags = ["--data.source", source, "--data.test_limit=3", "--suite=clean"]
    run_cli("eval", "--run", run_copy, *flags, "--predictions", tmp_path / "p.parquet")
    rows = read_rows(tmp_path / "p.parquet")
    assert [(row["image"], row["label"]) for row in rows] == [(0, "bird"), (3, "cat"), (6, "dog")]


def test_class_names_stay_text_in_a_spreadsheet(tmp_path):
    split = Split("test", PIXELS[:1], np.array([0]), ("=1+1", 'a,"b"'))
    predictions = SplitPredictions(split, [("clean", 0)], np.array([[1]]), np.array([[0.5]]))
    result = {"suite": "clean", "data": {"source": "demo", "split": "test"}}
    prediction_file.write_predictions(tmp_path / "p.csv", result, [predictions])
    (row,) = read_rows(tmp_path / "p.csv")
    assert (row["label"], row["prediction"]) == ("'=1+1", 'a,"b"')


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (",".join(COLUMNS), [], "Add --overwrite"),
        ("image,label", ["--overwrite"], "not a predictions file"),
        ("", ["--step=all"], "--step cannot be all"),
    ],
)
def test_rejected_command_keeps_the_file(
    run_cli_expect_error, finished_run, tmp_path, content, flags, expected
):
    path = tmp_path / "p.csv"
    path.write_text(content)
    command = ("eval", "--run", finished_run, "--predictions", path, *flags)
    assert expected in run_cli_expect_error(*command)
    assert path.read_text() == content


def test_unknown_format_is_rejected(tmp_path):
    with pytest.raises(ConfigError, match=r"\.csv or \.parquet"):
        prediction_file.check_predictions_path(tmp_path / "p.xlsx", overwrite=False)


def test_enhancer_is_rejected(run_cli_expect_error):
    assert "classifier" in run_cli_expect_error("eval", "--method=he", "--adapt_batch_norm")


def test_adaptation_uses_each_cells_statistics_and_keeps_the_plain_result(
    run_cli, run_copy, tmp_path
):
    plain_result = (run_copy / "evaluations/paper-step9.json").read_bytes()
    run_cli("eval", "--run", run_copy, "--adapt_batch_norm", "--predictions", tmp_path / "p.csv")
    assert (run_copy / "evaluations/paper-step9.json").read_bytes() == plain_result
    result = json.loads((run_copy / "evaluations/paper-step9-bn200.json").read_text())
    assert result["adapt_batch_norm"] == 200
    model = gcart_jax.load(run_copy)
    images = gcart_jax.corrupt(PIXELS, "darken", 5)
    (logits, _), _ = model.classifier.apply(
        model.variables, images, training=True, mutable=["batch_stats"]
    )
    rows = select_cell(read_rows(tmp_path / "p.csv"), "darken", 5)
    assert [row["prediction"] for row in rows] == [CLASSES[index] for index in logits.argmax(-1)]
    confidences = [float(row["confidence"]) for row in rows]
    assert_allclose(confidences, softmax(logits, -1).max(-1), atol=1e-3)
    assert not np.allclose(confidences, softmax(model.predict(images), -1).max(-1), atol=1e-2)


def test_adaptation_includes_a_frozen_backbone(finished_run):
    model = gcart_jax.load(finished_run)
    config = model.run.config
    backbone = replace(config.backbone, pretrained="weights", learns="head")
    frozen_model = replace(model, run=replace(model.run, config=replace(config, backbone=backbone)))
    predictor = batch_norm_adaptation.build_adapting_predictor(frozen_model)
    assert predictor.apply.classifier.backbone.config.learns == "all"


def test_adaptation_disables_dropout():
    class Backbone(nn.Module):
        @nn.compact
        def __call__(self, images, training=False):
            return nn.Dropout(0.5, deterministic=not training)(images.mean((1, 2)))

    classifier = gcart_jax.Guarded(gcart_jax.frontend("baseline"), Backbone())
    logits = batch_norm_adaptation._ApplyWithBatchStatistics(classifier)({}, PIXELS)
    assert_allclose(logits, PIXELS.mean((1, 2)) / 255, rtol=1e-5)


def test_adaptation_needs_batch_norm(finished_run):
    model = gcart_jax.load(finished_run)
    model = replace(model, variables={"params": model.variables["params"]})
    with pytest.raises(ConfigError, match="needs BatchNorm"):
        batch_norm_adaptation.build_adapting_predictor(model)
