"""CONE's experiments: training on whole photos, and the sweeps, reports and records of its runs."""

import csv
import io
import json
import re
import shutil
from contextlib import redirect_stdout

import numpy as np
import pytest

from gcart_jax.cli.main import main
from reproduce import command, docs
from reproduce.cone import plan_cone_experiment
from tests.helpers.photos import open_image, write_pairs

SIZES = [(33, 50), (50, 33), (37, 48), (48, 28), (32, 50)]
TINY_RUN = ["--data.size", "[16, 16]", "--data.crops", "4", "--train.epochs", "1"]


def capture_output(entry_point, *arguments):
    """Run a command that must succeed, and return its stdout. It works in a module's fixture."""
    with redirect_stdout(io.StringIO()) as output:
        assert entry_point(list(map(str, arguments))) == 0
    return output.getvalue()


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    root = tmp_path_factory.mktemp("cone-data")
    for index, name in enumerate(("mit", "lsrw")):
        write_pairs(root / name / "train", ("input", "gt"), SIZES[index:])
        write_pairs(root / name / "test", ("input", "gt"), [(24 + index, 30), (30, 26)])
    return root


def test_whole_photo_run_is_scored_on_its_holdout(run_cli, datasets, tmp_path):
    flags = ["--data.source", datasets / "mit/train", "--data.holdout", 2, "--out", tmp_path]
    output = run_cli(
        "train", "--config=cone_mit", "--frontend.stages=1", "--train.epochs=1", *flags
    )
    (result,) = (json.loads(path.read_text()) for path in tmp_path.glob("evaluations/*"))
    assert (list(result["photos"]), result["repeats"], result["step"]) == (["0", "2"], 0, 3)
    assert re.search("(held-out|holdout) pairs", output)
    assert f"{result['psnr']:.2f}" in run_cli("eval", "--run", tmp_path)


@pytest.fixture(scope="module")
def sweep(datasets, tmp_path_factory):
    """A directory with `runs` of two equations and two seeds, their `report` and `test` pairs."""
    directory = tmp_path_factory.mktemp("sweep")
    config = directory / "sweep.yaml"
    config.write_text(
        "sweep: {methods: [cone_mit_short], seeds: [1, 2], "
        "grid: {frontend.equation: [none, sigmoid]}}"
    )
    test_source = shutil.copytree(datasets / "mit/test", directory / "test")
    flags = ["--data.source", datasets / "mit/train", "--data.test_source", test_source, *TINY_RUN]
    capture_output(main, "sweep", "--config", config, *flags, "--out", directory / "runs")
    capture_output(main, "report", directory / "runs", "--out", directory / "report")
    return directory


def test_report_averages_seeds_and_separates_equations(sweep):
    with (sweep / "report/quality.csv").open() as file:
        rows = list(csv.DictReader(file))
    label = "cone_mit_short equation=sigmoid"
    scores = [float(row["psnr"]) for row in rows if row["method"] == label]
    assert (len(rows), len(scores)) == (4, 2)
    page = (sweep / "report/report.md").read_text()
    assert f"| {label} | 2 | 2 | {np.mean(scores):.2f} ± " in page


def test_report_has_no_absolute_paths(sweep):
    assert str(sweep) not in (sweep / "report/report.md").read_text()


def test_report_has_example_images(sweep):
    assert open_image(sweep / "report/enhancers1-examples.png").height > 600


def test_report_notes_missing_example_images(sweep, run_cli, tmp_path):
    report = shutil.copytree(sweep / "report", tmp_path / "report")
    moved = (sweep / "test").rename(sweep / "moved")
    try:
        run_cli("report", sweep / "runs", "--out", report)
    finally:
        moved.rename(sweep / "test")
    assert re.search(r"(?i)no example (pictures|images)", (report / "report.md").read_text())


def run_experiment(directory):
    flags = ["--data.source", directory / "data", "--out", directory / "runs"]
    flags += ["--sweep.methods", "[cone_mit_short]", "--sweep.seeds", "[42]", *TINY_RUN]
    return capture_output(command.main, "cone", *flags, "--results", directory / "results")


@pytest.fixture(scope="module")
def experiment(datasets, tmp_path_factory):
    """The directory and the output of one run on each dataset, which symbolic links point to."""
    directory = tmp_path_factory.mktemp("experiment")
    (directory / "data").mkdir()
    for name in ("mit", "lsrw"):
        copy = shutil.copytree(datasets / name, directory / f"{name}2")
        (directory / "data" / name).symlink_to(copy)
    return directory, run_experiment(directory)


def test_experiment_prints_published_scores(experiment):
    _, output = experiment
    assert "authors' weights" in output.lower()


def test_experiment_records_both_datasets_without_absolute_paths(experiment):
    directory, _ = experiment
    files = [path for path in (directory / "results").rglob("*") if path.is_file()]
    assert len(files) == 2 * 4
    assert not any(str(directory) in path.read_text() for path in files)


def test_experiment_skips_recorded_runs_until_test_set_changes(experiment):
    directory, _ = experiment
    assert "2 of 2 runs" in run_experiment(directory)
    for path in directory.glob("mit2/test/*/0.png"):
        path.unlink()
    run_experiment(directory)
    results = (directory / "results").glob("*/evaluations/*")
    assert sorted(json.loads(path.read_text())["count"] for path in results) == [1, 2]


@pytest.mark.parametrize(("name", "run_count"), [("cone", 12), ("cone_ablation", 14)])
def test_every_published_run_has_committed_record(name, run_count):
    plans = plan_cone_experiment(name, [], {"data.source": "."})
    assert len(docs.load_cone_records(plans)) == run_count
