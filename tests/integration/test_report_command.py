"""`gcart report` on copies of a trained run."""

import csv
import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from PIL import Image

from gcart_jax.cli.main import main
from gcart_jax.config.loading import load_config
from gcart_jax.config.schema import ClassifierConfig, flatten_config
from gcart_jax.errors import ConfigError
from gcart_jax.reports import costs, paper, plots
from gcart_jax.reports.accuracy import group_results
from gcart_jax.reports.collecting import collect_runs
from gcart_jax.reports.gallery import build_gallery_blocks
from gcart_jax.reports.report import write_report
from gcart_jax.reports.saved_predictions import load_group_predictions
from tests.helpers.datasets import make_tiny_splits

RESULT_PATH = "evaluations/paper-step9.json"


def copy_run(template, root, method, seed, clean_accuracy, data=None, **overrides):
    """Copy `template` to runs/NN under `root`, as a run of `method` with the given accuracy."""
    path = root / "runs" / f"{len(list(root.glob('runs/*'))):02}"
    shutil.copytree(template, path)
    frontend_keys = dict(flatten_config({"frontend": load_config([method]).to_dict()["frontend"]}))
    keys = frontend_keys | {"name": method, "seed": seed, "augment.crop_padding": 4} | overrides
    record = json.loads((path / "run.json").read_text())
    record["config"] = load_config([template / "config.yaml"], keys).to_dict()
    record["data"] |= data or {}
    (path / "run.json").write_text(json.dumps(record))
    result = json.loads((path / RESULT_PATH).read_text()) | {"clean": clean_accuracy}
    result["data"]["fingerprint"] = record["data"]["scoring_fingerprint"]
    (path / RESULT_PATH).write_text(json.dumps(result))
    return path


def update_json(path, **entries):
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def write_quick_report(root, reference=None):
    """Write report/ for runs/ under `root`, without rendering figures, and return the Markdown."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(plots, "_encode_png", lambda figure: b"")
        monkeypatch.setattr(plots, "_encode_pdf", lambda figure: b"")
        write_report([str(root / "runs")], root / "report", quick=True, reference=reference)
    return (root / "report/report.md").read_text()


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def add_run(finished_run, tmp_path):
    return partial(copy_run, finished_run, tmp_path)


@pytest.fixture(scope="module")
def sweep_report(finished_run, tmp_path_factory):
    """The report directory for several seeds, methods and recipes, and two unusable runs."""
    root = tmp_path_factory.mktemp("sweep")
    add_run = partial(copy_run, finished_run, root)
    for seed, clean_accuracy in ((1, 70), (2, 72), (3, 80)):
        add_run("baseline", seed, clean_accuracy)
    for seed, clean_accuracy in ((2, 75), (1, 71)):
        add_run("he", seed, clean_accuracy)
    add_run("he", 3, 10, **{"train.learning_rate": 0.5})
    add_run("he", 1, 99)
    add_run("he", 4, 99, **{"train.epochs": 100})
    add_run("gamma_2.2", 1, 50)
    add_run("gamma_2.2", 2, 60, **{"frontend.gamma": 4})
    write_quick_report(root)
    return root / "report"


@pytest.fixture
def sweep_markdown(sweep_report):
    return (sweep_report / "report.md").read_text()


def test_seeds_are_averaged(sweep_markdown):
    assert "| baseline | 3 | 74.00 ± 5.29 |" in sweep_markdown
    assert "| he | 2 | 73.00 ± 2.83 |" in sweep_markdown


def test_differences_are_paired_by_seed(sweep_markdown):
    assert "| he | baseline | 2 | +2.00 (-10.7, +14.7) |" in sweep_markdown


def test_overridden_method_has_a_separate_row(sweep_markdown):
    assert "| gamma_2.2 | 1 | 50.00 |" in sweep_markdown
    assert "| gamma_2.2 gamma=4.0 | 1 | 60.00 |" in sweep_markdown


def test_recipes_are_not_averaged(sweep_report, sweep_markdown):
    assert "| he | 1 | 10.00 |" in sweep_markdown.partition("Recipe 2")[2]
    means = [
        (row["recipe"], row["mean"])
        for row in read_csv(sweep_report / "accuracy.csv")
        if (row["method"], row["column"]) == ("he", "clean")
    ]
    assert means == [("1", "73.0"), ("2", "10.0")]


def test_duplicate_and_incomplete_runs_are_listed_as_skipped(sweep_markdown):
    assert "06: It duplicates the config and seed of 04" in sweep_markdown
    assert "07: It has not finished" in sweep_markdown


def test_published_rows_are_omitted_for_other_datasets(sweep_markdown):
    assert "↳" not in sweep_markdown


@pytest.fixture
def cifar_run(add_run):
    """The one of three `he` runs that has both CIFAR-10 and the paper's augmentation."""
    training_fingerprint, scoring_fingerprint = paper.CIFAR_10_FINGERPRINTS
    data = {
        "training_fingerprint": training_fingerprint,
        "scoring_fingerprint": scoring_fingerprint,
    }
    add_run("he", 1, 50)
    add_run("he", 1, 60, data, **{"augment.crop_padding": 1})
    return add_run("he", 1, 70, data)


def test_published_rows_are_omitted_for_other_recipes(cifar_run, tmp_path):
    assert "89.81" not in write_quick_report(tmp_path)


def test_published_row_follows_only_the_comparable_run(cifar_run, tmp_path, monkeypatch):
    # Substitute the tiny recipe for the paper's.
    train = load_config([cifar_run / "config.yaml"]).train
    backbone = load_config([], {"backbone.widths": [8], "backbone.blocks": [1]}).backbone
    monkeypatch.setattr(
        paper, "ClassifierConfig", lambda: ClassifierConfig(backbone=backbone, train=train)
    )
    (rows,) = re.findall(r".*\n.*89.81 ± 0.18.*", write_quick_report(tmp_path))
    assert "| 70.00 |" in rows


def test_method_is_paired_with_the_baseline_of_each_augmentation(add_run, tmp_path):
    runs = [("baseline", 70, True), ("baseline", 80, False), ("he", 81, False)]
    for method, clean_accuracy, flip in runs:
        # A quick report needs no checkpoints.
        shutil.rmtree(add_run(method, 1, clean_accuracy, **{"augment.flip": flip}) / "checkpoints")
    markdown = write_quick_report(tmp_path)
    assert "| he augment.flip=false | baseline augment.flip=false | 1 | +1.00 |" in markdown
    assert "| he augment.flip=false | baseline | 1 | +11.00 |" in markdown


def test_reference_gives_one_table_with_corrected_tests(add_run, tmp_path):
    scores = {"gcart": [70, 72, 80], "he": [71, 75, 82], "auto_levels": [60, 61, 62]}
    for method, accuracies in scores.items():
        for seed, accuracy in enumerate(accuracies):
            add_run(method, seed, accuracy)
    markdown = write_quick_report(tmp_path, "gcart")
    (table,) = (tmp_path / "report").glob("*-accuracy*.tex")
    assert all(method.replace("_", r"\_") in table.read_text() for method in scores)
    assert len(list((tmp_path / "report").glob("*severity*.pdf"))) == 1
    test = scipy.stats.ttest_rel(scores["he"], scores["gcart"])
    low, high = test.confidence_interval(1 - 0.05 / 8)  # Two methods in four columns.
    assert f"| ↳ vs. gcart | 3 | +2.00 ({low:+.1f}, {high:+.1f}) |" in markdown
    assert f"| ↳ corrected p |  | {8 * test.pvalue:.3f} |" in markdown
    row = read_csv(tmp_path / "report/differences.csv")[0]
    assert (row["method"], row["against"], row["comparisons"]) == ("he", "gcart", "8")
    assert float(row["p_value"]) == pytest.approx(test.pvalue)


@pytest.mark.parametrize("is_directory", [False, True])
def test_reference_is_the_denominator_of_mce(add_run, tmp_path, is_directory):
    for method, accuracy in (("baseline", 40), ("gcart", 80), ("he", 60)):
        run = add_run(method, 1, 90)
        update_json(run / RESULT_PATH, corruptions={"darken": [accuracy] * 5})
    markdown = write_quick_report(tmp_path, str(run) if is_directory else "he")
    assert "| gcart | 1 | 10.00 | 20.00 | 20.00 | 50.00 | 33.33 |" in markdown


@pytest.mark.parametrize(
    ("reference", "pattern"), [("gcart", "one of .*'he'"), ("gamma_2.2", "ambiguous.*gamma=4.0")]
)
def test_invalid_reference_writes_nothing(add_run, tmp_path, reference, pattern):
    add_run("he", 1, 70)
    for gamma in (4, 5):
        add_run("gamma_2.2", 1, 70, **{"frontend.gamma": gamma})
    with pytest.raises(ConfigError, match=pattern):
        write_quick_report(tmp_path, reference)
    assert not (tmp_path / "report").exists()


def test_adapted_batch_norm_is_a_separate_row(add_run, tmp_path):
    path = add_run("baseline", 1, 70) / RESULT_PATH
    adapted_path = Path(shutil.copy(path, path.with_stem("paper-step9-bn200")))
    update_json(adapted_path, clean=75, adapt_batch_norm=200)
    markdown = write_quick_report(tmp_path)
    assert "| baseline | 1 | 70.00 |" in markdown
    assert "| baseline + test-time BatchNorm (200) | baseline | 1 | +5.00 |" in markdown


def write_predictions(run, outputs, labels):
    """Store `outputs` as a run's predictions in every cell, with the matching accuracies."""
    accuracy = 100 * np.mean(np.equal(outputs, labels))
    corruptions = dict.fromkeys(("brightness", "contrast", "darken"), [accuracy] * 5)
    update_json(run / RESULT_PATH, clean=accuracy, corruptions=corruptions)
    arrays = {"outputs": np.tile(outputs, (16, 1)), "labels": labels, "rows": np.arange(9)}
    np.savez(run / "predictions/paper-step9.npz", **arrays)


LABELS = [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_class_tables_escape_method_and_class_names(add_run, tmp_path):
    classes = ["a_b", "100%", r"\input"]
    run = add_run("gcart", 1, 0, {"classes": classes}, **{"transfer.frontend": r"x_1%\y"})
    write_predictions(run, [0, 0, 0, 1, 1, 0, 2, 0, 0], LABELS)
    write_quick_report(tmp_path)
    lines = (tmp_path / "report/recipe1-paper-classes-clean.tex").read_text().splitlines()
    assert lines[3] == r"Clean images & a\_b & 100\% & \textbackslash{}input \\"
    assert r"x\_1\%\textbackslash{}" in lines[5]
    assert lines[5].endswith(r" & 100.0 & 66.7 & 33.3 \\")
    counts = {
        (row["images"], row["label"], row["prediction"]): row["count"]
        for row in read_csv(tmp_path / "report/confusion.csv")
    }
    assert (counts["clean", r"\input", "a_b"], counts["corrupted", "100%", "a_b"]) == ("2", "15")


def test_predictions_that_contradict_the_result_are_ignored(add_run, tmp_path):
    add_run("baseline", 1, 12.5)
    assert "no results by class for baseline" in write_quick_report(tmp_path)


def test_gallery_shows_the_corrupted_wins_and_losses(add_run, monkeypatch):
    runs = [add_run("baseline", 1, 0), add_run("he", 1, 0)]
    write_predictions(runs[0], [0, 2, 0, 1, 1, 1, 2, 2, 2], LABELS)
    write_predictions(runs[1], [0, 0, 0, 1, 1, 1, 2, 2, 2], LABELS)
    monkeypatch.setattr(plots, "draw_captioned_rows", lambda rows, column_count: rows)
    (group,) = group_results(collect_runs(runs).recipes[0])
    *_, figure = build_gallery_blocks(group, load_group_predictions(group))
    (wins_title, wins), (losses_title, losses) = figure.plot.items()
    assert ("16 wins" in wins_title, "0 losses" in losses_title, losses) == (True, True, [])
    image, caption = wins[-1]
    assert caption == ["darken 5", "label: bird", "error: dog"]
    assert_allclose(image, 0.1 * make_tiny_splits()["test"][0][1] / 255, rtol=1e-5)


def test_result_with_a_stale_weights_digest_is_ignored(add_run, tmp_path):
    add_run("baseline", 1, 70)
    update_json(add_run("he", 1, 99) / RESULT_PATH, weights="stale")
    assert "01: It has not finished its evaluation" in write_quick_report(tmp_path)


def test_unrelated_file_is_not_replaced(add_run, run_cli_expect_error, tmp_path):
    (tmp_path / "report.md").write_text("notes")
    command = ("report", add_run("baseline", 1, 70), "--out", tmp_path, "--quick")
    assert "report.md is not from an earlier report" in run_cli_expect_error(*command)
    assert (tmp_path / "report.md").read_text() == "notes"


def test_second_report_deletes_only_its_stale_files(add_run, tmp_path):
    add_run("baseline", 1, 70)
    other_recipe_run = add_run("baseline", 1, 70, **{"train.learning_rate": 0.5})
    out = tmp_path / "report"
    out.mkdir()
    (out / "notes.md").write_text("notes")
    write_quick_report(tmp_path)
    assert list(out.glob("recipe2*"))
    shutil.rmtree(other_recipe_run)
    write_quick_report(tmp_path)
    assert not list(out.glob("recipe2*"))
    assert (out / "notes.md").read_text() == "notes"


def test_directory_without_runs_is_rejected(tmp_path):
    with pytest.raises(ConfigError, match="no completed run"):
        write_report([str(tmp_path)], tmp_path / "report")


def test_runs_of_different_plugin_code_are_not_pooled(add_run, tmp_path):
    for accuracy, frontend, backbone in [(60, "aa", "xx"), (70, "bb", "xx"), (80, "aa", "yy")]:
        add_run("he", 1, accuracy, {"code_digests": {"frontend": frontend, "backbone": backbone}})
    first_recipe, _, second_recipe = write_quick_report(tmp_path).partition("Recipe 2")
    assert "| he code=aa | 1 | 60.00 |" in first_recipe
    assert "| he code=bb | 1 | 70.00 |" in first_recipe
    assert "| he | 1 | 80.00 |" in second_recipe


def test_results_of_different_suite_code_are_not_pooled(add_run, tmp_path):
    for seed, digest in [(1, "aa"), (2, "bb")]:
        path = add_run("he", seed, 10 * seed) / RESULT_PATH
        update_json(path, suite="custom", plugins={"suite": digest})
    first_table, _, second_table = write_quick_report(tmp_path).partition("custom suite (code bb)")
    assert "| he | 1 | 10.00 |" in first_table
    assert "| he | 1 | 20.00 |" in second_table


def test_report_contains_no_local_paths(add_run, tmp_path):
    for directory in ("a", "b"):
        add_run("gcart", 1, 70, **{"transfer.frontend": f"/home/some one/{directory}/start"})
    record_path = add_run("he", 1, 70) / "run.json"
    record = json.loads(record_path.read_text()) | {"plugins": {"frontend": "/home/some one/x.py"}}
    record["config"]["frontend"]["kind"] = "from_a_plugin"
    record_path.write_text(json.dumps(record))
    markdown = write_quick_report(tmp_path)
    assert '| gcart transfer.frontend="start" |' in markdown
    assert '| gcart transfer.frontend="start" (2) |' in markdown
    assert "02: It cannot be read" in markdown
    for path in (tmp_path / "report").iterdir():
        assert not re.search(f"some one|{re.escape(str(tmp_path.parent))}", path.read_text())


@pytest.fixture(scope="module")
def full_report(finished_run, tmp_path_factory):
    """The directory of a report with every section, for a run with each checkpoint scored."""
    root = tmp_path_factory.mktemp("full")
    run = shutil.copytree(finished_run, root / "a run [é]")
    example = root / "example.png"
    Image.new("RGB", (300, 20), "teal").save(example)
    out = root / "report"
    assert main(["eval", "--run", str(run), "--step", "all"]) == 0
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(costs, "LATENCY_SIZES", {"8x8": (8, 8)})
        assert main(["report", str(run), "--out", str(out), "--example", str(example)]) == 0
    return out


def test_page_embeds_every_figure(full_report):
    page = (full_report / "report.html").read_text()
    figure_names = re.findall(r"\]\((.*\.png)\)", (full_report / "report.md").read_text())
    assert len(figure_names) == page.count('src="data:image/png') == page.count("src=") == 6
    assert all(Image.open(full_report / name).width > 500 for name in figure_names)


def test_each_plot_has_a_pdf_and_each_table_a_tex_file(full_report):
    stems = [{path.stem for path in full_report.glob(f"*.{suffix}")} for suffix in ("png", "pdf")]
    assert stems[0] == stems[1]
    assert b"/Subtype /Image" not in (full_report / "recipe1-learning.pdf").read_bytes()
    table_count = (full_report / "report.html").read_text().count("<table>")
    assert len(list(full_report.glob("*.tex"))) == table_count == 7


def test_page_contains_no_local_paths(full_report):
    assert str(full_report.parents[1]) not in (full_report / "report.html").read_text()


@pytest.mark.parametrize(("name", "row_count"), [("cells.csv", 16), ("curves.csv", 4)])
def test_csv_has_one_row_per_condition(full_report, name, row_count):
    assert len(read_csv(full_report / name)) == row_count


def test_global_curve_preserves_the_sharp_edge(full_report):
    width = float(read_csv(full_report / "edges.csv")[1]["sharp_width"])
    assert width == pytest.approx(0.8, abs=1e-4)


def test_reported_flops_match_the_paper(full_report):
    assert all(row["flops"] == row["paper_flops"] for row in read_csv(full_report / "costs.csv"))


def test_every_frontend_has_a_latency(full_report):
    assert all(float(row["ms_8x8"]) > 0 for row in read_csv(full_report / "costs.csv"))
