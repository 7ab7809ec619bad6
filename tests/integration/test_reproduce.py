"""`make paper`, with a tiny override, and the records that it saves."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.schema import DataConfig
from gcart_jax.config.sweeps import plan_sweep
from gcart_jax.datasets.sources import load_splits
from gcart_jax.errors import GcartError
from gcart_jax.reports import paper
from gcart_jax.reports.collecting import collect_runs, read_scored_run
from gcart_jax.runs.run_directory import compute_run_name
from gcart_jax.workflows import training as training_run
from reproduce import command, experiment
from reproduce.estimate import format_duration
from reproduce.experiment import sort_by_priority
from reproduce.records import read_records, save_record
from tests.helpers.datasets import make_labeled_images, write_class_directories
from tests.helpers.paths import REPOSITORY_ROOT


def build_arguments(tiny_config, directory, seeds="[42]"):
    arguments = ["--config", tiny_config, "--sweep.methods", "[gcart, baseline]"]
    arguments += ["--sweep.seeds", seeds, "--sweep.suites", "[paper]", "--augment.crop_padding", 4]
    arguments += ["--out", directory / "runs", "--results", directory / "results"]
    return list(map(str, arguments))


@pytest.fixture(scope="module")
def paper_run(tiny_config, tmp_path_factory):
    """The directory and the output of `make paper`, in this interpreter's environment."""
    directory = tmp_path_factory.mktemp("paper")
    variables = [f"ARGS={shlex.join(build_arguments(tiny_config, directory))}"]
    variables += [f"BIN={os.path.dirname(sys.executable)}"]
    process = subprocess.run(
        ["make", "--silent", "--old-file=install", "paper", *variables],
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return directory, process.stdout


def test_plan_runs_headline_methods_then_first_seeds_then_remaining_seeds():
    plan = sort_by_priority(plan_sweep(command.EXPERIMENTS["paper"], {}))
    runs = [(config.name, config.seed) for config in plan.configs]
    assert runs[:2] == [("gcart", 42), ("baseline", 42)]
    assert set(runs[:10]) == {(name, 42) for name in (*paper.TABLE_1, *paper.TABLE_2, "gcart_plus")}
    assert runs[10:14] == [("gcart", 43), ("gcart", 44), ("baseline", 43), ("baseline", 44)]
    assert len(set(runs)) == 30
    recipes = {(config.backbone, config.train, config.data) for config in plan.configs}
    default = type(plan.configs[0])()
    assert recipes == {(default.backbone, default.train, default.data)}


def test_device_and_duration_are_printed_before_training(paper_run):
    before_training = paper_run[1].partition("Run 1 of 2")[0]
    assert "Device: CPU" in before_training
    assert re.search(r"on this CPU: [\d.]+ seconds per run, .* 2 remaining", before_training)


def test_rows_are_printed_beside_the_paper_with_differences(paper_run):
    directory, output = paper_run
    (path,) = directory.glob("results/gcart-seed42-*/evaluations/paper-*.json")
    clean = json.loads(path.read_text())["clean"]
    lines = output.partition("Beside the paper")[2].splitlines()
    index = next(i for i, line in enumerate(lines) if line.startswith("gcart"))
    assert f"{clean:.2f}" in lines[index]
    assert "92.12 ± 0.15" in lines[index + 1]
    assert f"{clean - 92.12:+.2f}" in lines[index + 2]
    assert "do not use the paper's data and recipe" in output


def test_record_has_config_metrics_and_scores_without_checkpoints_or_paths(paper_run, tiny_config):
    (record,) = paper_run[0].glob("results/gcart-seed42-*")
    files = {path.relative_to(record).as_posix(): path for path in record.rglob("*.*")}
    assert set(files) == {
        "run.json",
        "config.yaml",
        "metrics.jsonl",
        "evaluations/paper-step9.json",
    }
    assert not any(str(tiny_config.parent) in path.read_text() for path in files.values())
    (recipe,), _, skipped = collect_runs([record.parent])
    assert (len(recipe.methods), skipped) == (2, [])


def test_recorded_runs_are_skipped_and_survive_an_interrupt(
    paper_run, tiny_config, capsys, monkeypatch
):
    started, train_run = [], training_run.train_run

    def interrupt_second_run(config, *arguments):
        started.append((config.name, config.seed))
        if len(started) == 2:
            raise KeyboardInterrupt
        return train_run(config, *arguments)

    monkeypatch.setattr(training_run, "train_run", interrupt_second_run)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    assert command.main(["paper", *build_arguments(tiny_config, paper_run[0], "[42, 43]")]) == 130
    assert started == [("gcart", 43), ("baseline", 43)]
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert {row[0]: row[1] for row in rows[-7:] if row[0] in ("gcart", "baseline")} == {
        "gcart": "2",
        "baseline": "1",
    }


@pytest.fixture
def get_results_directory(monkeypatch):
    """Return the results directory that a command line selects, without running its experiment."""
    calls = []
    monkeypatch.setattr(experiment, "run_experiment", lambda *arguments: calls.append(arguments))

    def parse_arguments(*arguments):
        assert command.main(arguments) == 0
        return calls[-1][3]

    return parse_arguments


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--sweep.seeds", "[42]"], "paper"),
        (["--config", "cpu"], "trials"),
        (["--augment.cutout", "4"], "trials"),
    ],
)
def test_overridden_runs_are_recorded_apart(get_results_directory, arguments, expected):
    assert get_results_directory("paper", *arguments) == Path("results", expected)


@pytest.mark.parametrize(("match_count", "expected"), [(2, "paper"), (1, "trials"), (0, "trials")])
def test_other_data_is_recorded_apart(
    get_results_directory, tmp_path, monkeypatch, match_count, expected
):
    splits = {"train": make_labeled_images(6, 0), "test": make_labeled_images(3, 1)}
    source = str(write_class_directories(tmp_path / "data", splits))
    fingerprints = tuple(split.fingerprint for split in load_splits(DataConfig(source)))
    fingerprints = fingerprints[:match_count] + paper.CIFAR_10_FINGERPRINTS[match_count:]
    monkeypatch.setattr(paper, "CIFAR_10_FINGERPRINTS", fingerprints)
    assert get_results_directory("paper", "--data.source", source) == Path("results", expected)


@pytest.fixture
def camera_only_run(tmp_path):
    """A run without its `paper` result, after its complete record was saved beside it."""
    run = shutil.copytree(list_built_in_runs()["gcart"], tmp_path / "run")
    save_record(run, tmp_path / "results")
    next(run.glob("evaluations/paper-*")).unlink()
    return run


def read_recorded_suites(results_directory):
    (record,) = read_records(results_directory)
    return {result["suite"] for result in record.final_results}


def test_save_record_keeps_other_suites_of_the_same_weights(camera_only_run, tmp_path):
    save_record(camera_only_run, tmp_path / "results")
    assert read_recorded_suites(tmp_path / "results") == {"paper", "camera"}


def test_save_record_rejects_deleting_a_suite_of_other_weights(camera_only_run, tmp_path):
    for path in tmp_path.glob("results/*/evaluations/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"weights": "0" * 64}))
    with pytest.raises(GcartError, match="--results"):
        save_record(camera_only_run, tmp_path / "results")
    assert read_recorded_suites(tmp_path / "results") == {"paper", "camera"}


@pytest.mark.parametrize(
    ("seconds", "expected"), [(1, "1.0 seconds"), (5400, "90.0 minutes"), (216_000, "2.5 days")]
)
def test_format_duration(seconds, expected):
    assert format_duration(seconds) == expected


@pytest.mark.parametrize("name", list_built_in_runs())
def test_built_in_run_has_a_record_with_its_scores(name):
    built_in = read_scored_run(list_built_in_runs()[name])
    record = (
        REPOSITORY_ROOT
        / "results"
        / "built_in"
        / compute_run_name(built_in.run.config, built_in.run.data)
    )
    assert built_in.final_results
    assert all(result in read_scored_run(record).results for result in built_in.final_results)
