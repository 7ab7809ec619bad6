"""A stored result is reused only if everything that determined it is unchanged."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import gcart_jax
from gcart_jax import GcartError
from gcart_jax.config.loading import load_config
from gcart_jax.evaluation.replay import evaluate_final_checkpoint
from gcart_jax.runs.migrations import find_legacy_directory
from gcart_jax.runs.result_files import load_saved_results
from gcart_jax.runs.run_directory import claim_run, compute_run_name
from gcart_jax.workflows.training import prepare_task, train_run
from tests.helpers.datasets import make_tiny_splits, write_class_directories
from tests.helpers.photos import open_image, save_image
from tests.helpers.plugin_files import (
    CURVE_PLUGIN,
    MODEL_PLUGIN,
    SUITE_PLUGIN,
    unregister_plugins,
    write_and_load_plugin,
)


@pytest.fixture(autouse=True)
def unregister_edited_plugin():
    yield
    unregister_plugins("edited")


def test_edited_frontend_is_not_resumed_and_eval_warns(
    run_cli, run_cli_expect_error, tiny_config, tmp_path
):
    plugin = write_and_load_plugin(tmp_path / "curve.py", CURVE_PLUGIN.format("values"))
    run = tmp_path / "run"
    train = ["train", "--config", tiny_config, "--frontend.kind", "edited", "--out", run]
    run_cli(*train)
    run_cli("export", "--run", run, "--out", tmp_path / "copy")
    original_results = load_saved_results(gcart_jax.load(run).run)
    write_and_load_plugin(
        plugin, CURVE_PLUGIN.format("values  # A comment does not change the digest.")
    )
    assert "This run is finished" in run_cli(*train)
    write_and_load_plugin(plugin, CURVE_PLUGIN.format("1 - values"))
    assert str(plugin) in run_cli_expect_error(*train)
    assert f"The plug-in {plugin} has changed" in run_cli("eval", "--run", run)
    assert load_saved_results(gcart_jax.load(run).run) == original_results
    assert bytes(tmp_path) not in (tmp_path / "copy" / "run.json").read_bytes()


def test_edited_suite_is_reevaluated_and_keeps_the_earlier_result(run_copy, tmp_path):
    run = gcart_jax.load(run_copy).run
    paths = set()
    accuracies = []
    for factor in ("scale", "0", "scale"):
        write_and_load_plugin(tmp_path / "suite.py", SUITE_PLUGIN.format(factor))
        result, path = evaluate_final_checkpoint(run, "edited")
        paths.add(path)
        accuracies.append(round(result["mean"]))
    assert accuracies == [100, 33, 100]
    assert len(paths) == 2


@pytest.mark.parametrize("edited_component", ["suite", "model"])
def test_compare_does_not_resume_across_an_edit(run_cli, tmp_path, monkeypatch, edited_component):
    source = write_class_directories(tmp_path, {"all": make_tiny_splits()["test"]}) / "all"
    write_and_load_plugin(tmp_path / "suite.py", SUITE_PLUGIN.format("scale"))
    write_and_load_plugin(tmp_path / "model.py", MODEL_PLUGIN.format("images.mean((1, 2))"))
    command = ["compare", "--model", "edited", "--data.source", source, "--suite", "edited"]
    command += ["--methods", "he", "--no_labels", "--out"]
    # Progress is saved after every batch and is never deleted, as after an interruption.
    monkeypatch.setattr("gcart_jax.compare.comparison._SECONDS_BETWEEN_SAVES", -1)
    monkeypatch.setattr("pathlib.Path.unlink", lambda *arguments, **options: None)
    run_cli(*command, tmp_path / "first.json")
    assert "Resuming" in run_cli(*command, tmp_path / "second.json")
    edits = {
        "suite": SUITE_PLUGIN.format("0"),
        "model": MODEL_PLUGIN.format("images.mean((1, 2)) + 0"),
    }
    write_and_load_plugin(tmp_path / f"{edited_component}.py", edits[edited_component])
    assert "Resuming" not in run_cli(*command, tmp_path / "third.json")


def test_result_of_an_earlier_release_is_reevaluated(run_copy):
    path = run_copy / "evaluations" / "paper-step9.json"
    saved = json.loads(path.read_text())
    path.write_text(
        json.dumps({key: saved[key] for key in saved if key != "plugins"} | {"clean": -1})
    )
    assert evaluate_final_checkpoint(gcart_jax.load(run_copy).run) == (saved, path.resolve())


@pytest.mark.parametrize("seed", range(10))
def test_any_changed_input_gives_another_run(tiny_config, tmp_path, seed):
    random = np.random.RandomState(seed)
    source = write_class_directories(tmp_path / "data", make_tiny_splits())
    plugin = write_and_load_plugin(tmp_path / "curve.py", CURVE_PLUGIN.format("values"))
    overrides = {"data.source": str(source), "frontend.kind": "edited"}

    def claim_output_directory():
        task = prepare_task(load_config([tiny_config], overrides), None)
        names.append(compute_run_name(task.config, task.data))
        with claim_run(tmp_path / "run", task.config, task.data, task.training_images, "CPU"):
            pass

    names = []
    claim_output_directory()
    claim_output_directory()
    file = random.choice(sorted(source.rglob("*.png")))
    match seed % 5:
        case 0:
            pixels = np.array(open_image(file))
            pixels.flat[random.randint(pixels.size)] ^= 1
            save_image(pixels, file)
        case 1:
            other_class = min(set(file.parents[1].iterdir()) - {file.parent})
            file.rename(other_class / f"moved{file.name}")
        case 2:
            file.unlink()
        case 3:
            overrides["train.learning_rate"] = random.uniform(0.1, 1)
        case 4:
            write_and_load_plugin(plugin, CURVE_PLUGIN.format(f"values * {random.uniform()}"))
    with pytest.raises(GcartError, match="--out"):
        claim_output_directory()
    assert names[0] == names[1] != names[2]


def test_changed_teacher_is_not_resumed(finished_run, tmp_path):
    run = gcart_jax.load(finished_run).run

    def claim_with_teacher(digest):
        data = replace(run.data, code_digests={"teacher": digest})
        with claim_run(tmp_path / "run", run.config, data, run.load_training_images(), "CPU"):
            pass

    claim_with_teacher("first")
    with pytest.raises(GcartError, match=r"teacher\.model"):
        claim_with_teacher("second")


def test_eval_replaces_a_result_only_with_overwrite(
    run_cli, run_cli_expect_error, finished_run, tmp_path
):
    command = ["eval", "--run", finished_run, "--out", tmp_path / "result.json"]
    run_cli(*command)
    assert "--overwrite" in run_cli_expect_error(*command, "--suite", "clean")
    assert json.loads((tmp_path / "result.json").read_text())["suite"] == "paper"
    run_cli(*command, "--suite", "clean", "--overwrite")
    assert json.loads((tmp_path / "result.json").read_text())["suite"] == "clean"


def test_compact_copy_contains_no_local_path_and_cannot_resume(
    run_cli, run_cli_expect_error, finished_run, tiny_config, tmp_path
):
    ancestor = shutil.copytree(finished_run, tmp_path / "ancestor")
    run = tmp_path / "run"
    copy = tmp_path / "copy"
    overrides = {"backbone.pretrained": ancestor, "transfer.frontend": ancestor, "out": run}
    gcart_jax.train(tiny_config, overrides=overrides)
    run_cli("export", "--run", run, "--out", copy)

    def find_files_with_paths(directory):
        files = filter(lambda path: path.is_file(), directory.rglob("*"))
        return [file.name for file in files if bytes(tmp_path.parent) in file.read_bytes()]

    assert {"run.json", "config.yaml"} <= set(find_files_with_paths(run))
    assert find_files_with_paths(copy) == []
    assert "cannot resume" in run_cli_expect_error("train", "--config", tiny_config, "--out", copy)
    assert gcart_jax.load(copy).step == 9


def test_plugin_run_without_digests_resumes_in_its_default_directory(tiny_config, tmp_path):
    plugin = write_and_load_plugin(tmp_path / "curve.py", CURVE_PLUGIN.format("values"))
    config = load_config([tiny_config], {"frontend.kind": "edited"})
    task = prepare_task(config, None)
    legacy_data = replace(task.data, code_digests={})
    legacy_directory = tmp_path / compute_run_name(config, legacy_data)
    with claim_run(legacy_directory, config, legacy_data, task.training_images, "CPU"):
        pass
    for _ in ("without digests", "with the digests that resuming recorded"):
        assert train_run(config, parent=tmp_path).path == legacy_directory.resolve()
    write_and_load_plugin(plugin, CURVE_PLUGIN.format("1 - values"))
    edited_data = prepare_task(config, None).data
    assert find_legacy_directory(tmp_path, config, edited_data) is None
