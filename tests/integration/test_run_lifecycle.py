"""Training into a run directory: its contents, resuming it, and failures."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gcart_jax
from gcart_jax.config.loading import load_config
from gcart_jax.errors import DatasetError, GcartError, ModelError, OutputConflictError
from gcart_jax.evaluation.replay import load_run_scoring_split
from gcart_jax.runs.checkpoints import Checkpoints
from gcart_jax.training.step import Trainer
from tests.helpers.datasets import corrupt_file, encode_png
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.run_files import read_all_files

# The process sends itself SIGKILL while it saves step 6, so its last valid checkpoint is step 5.
SIGKILL_SCRIPT = """
import os, signal, sys
from gcart_jax.cli.main import main
from gcart_jax.runs.checkpoints import Checkpoints
from gcart_jax.training import loop
loop._REPORT_INTERVAL_SECONDS = 1e-9
write = Checkpoints._write
Checkpoints._write = lambda self, manager, step, items: (
    write(self, manager, step, items) if step < 6 else os.kill(os.getpid(), signal.SIGKILL)
)
main(sys.argv[1:])
"""


@pytest.fixture
def build_command(tiny_config):
    return lambda out, *flags: ("train", "--config", tiny_config, "--out", out, *flags)


@pytest.fixture
def train_tiny(tiny_config):
    """Train without evaluation, below the command line."""
    return lambda out, overrides=(): gcart_jax.train(
        tiny_config, overrides={"out": out, **dict(overrides)}
    )


def read_metric_rows(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def list_steps(run):
    return Checkpoints(run / "checkpoints").list_steps()


def assert_same_final_state(run, expected_run):
    actual, expected = (
        Checkpoints(directory / "checkpoints").restore(9, "variables", "progress")
        for directory in (run, expected_run)
    )
    assert jax.tree.all(jax.tree.map(np.array_equal, actual, expected))
    losses = [(row["epoch"], row["loss"]) for row in read_metric_rows(expected_run)]
    assert [(row["epoch"], row["loss"]) for row in read_metric_rows(run)] == losses
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("loss")
    np.testing.assert_allclose([(event.step, event.value) for event in events], losses, rtol=1e-6)


def find_largest_file(directory):
    return max((path for path in directory.rglob("*") if path.is_file()), key=os.path.getsize)


def test_record_has_format_and_library_versions(finished_run):
    record = json.loads((finished_run / "run.json").read_text())
    assert (record["format_version"], record["versions"]["jax"]) == (2, jax.__version__)


def test_config_yaml_reproduces_the_config(finished_run, tiny_config):
    assert load_config([finished_run / "config.yaml"]) == load_config([tiny_config])


def test_each_epoch_has_metrics_and_a_checkpoint(finished_run):
    rows = read_metric_rows(finished_run)
    assert [row["step"] for row in rows] == list_steps(finished_run) == [3, 6, 9]
    assert [row["learning_rate"] for row in rows] == pytest.approx([0.05, 0.0375, 0.0125])


def test_finished_run_prints_its_result_and_is_unchanged(run_cli, build_command, run_copy):
    files_before = read_all_files(run_copy)
    output = run_cli(*build_command(run_copy))
    assert "finished" in output
    assert "darken" in output
    assert read_all_files(run_copy) == files_before


def test_missing_evaluation_is_recomputed(run_cli, build_command, run_copy):
    expected_files = read_all_files(run_copy / "evaluations")
    shutil.rmtree(run_copy / "evaluations")
    run_cli(*build_command(run_copy))
    assert read_all_files(run_copy / "evaluations") == expected_files


def test_result_of_other_weights_is_recomputed(run_cli, build_command, run_copy):
    path = run_copy / "evaluations" / "paper-step9.json"
    result = json.loads(path.read_text())
    path.write_text(json.dumps(result | {"weights": "other", "clean": 12.34}))
    assert "12.34" not in run_cli(*build_command(run_copy))
    assert json.loads(path.read_text()) == result


@pytest.mark.parametrize("corruption", ["unfinished", "files missing", "cut", "flip"])
def test_damaged_last_checkpoint_resumes_from_the_previous(
    run_cli, build_command, run_copy, finished_run, corruption
):
    checkpoint = run_copy / "checkpoints" / "9"
    if corruption == "unfinished":
        checkpoint.rename(checkpoint.with_name("9.orbax-checkpoint-tmp"))
    elif corruption == "files missing":
        shutil.rmtree(checkpoint / "variables")
    else:
        corrupt_file(find_largest_file(checkpoint / "progress"), corruption)
    with (run_copy / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"epoch": 4, "st')
    assert "Resuming from step 6" in run_cli(*build_command(run_copy))
    assert_same_final_state(run_copy, finished_run)


def test_resume_after_sigkill_is_bit_identical(run_cli, build_command, finished_run, tmp_path):
    flags = ["--checkpoint.every_minutes=1e-9", "--checkpoint.keep_latest=9"]
    command = build_command(tmp_path / "run", *flags)
    process = subprocess.run([sys.executable, "-c", SIGKILL_SCRIPT, *command], cwd=REPOSITORY_ROOT)
    assert process.returncode == -signal.SIGKILL
    assert "Resuming from step 5" in run_cli(*command)
    assert_same_final_state(tmp_path / "run", finished_run)


def test_digest_mismatch_prevents_evaluation(run_cli_expect_error, run_copy):
    checkpoints = run_copy / "checkpoints"
    shutil.rmtree(checkpoints / "9" / "variables")
    shutil.copytree(checkpoints / "6" / "variables", checkpoints / "9" / "variables")
    assert "digest of its variables" in run_cli_expect_error("eval", "--run", run_copy)


def test_run_without_valid_checkpoint_is_not_restarted(train_tiny, run_copy):
    for step in list_steps(run_copy):
        shutil.rmtree(run_copy / "checkpoints" / str(step) / "digests")
    files_before = read_all_files(run_copy)
    with pytest.raises(ModelError, match="No earlier checkpoint is valid"):
        train_tiny(run_copy)
    assert read_all_files(run_copy) == files_before


def test_config_conflict_fails_the_command(run_cli_expect_error, build_command, run_copy):
    files_before = read_all_files(run_copy)
    assert "train.epochs" in run_cli_expect_error(*build_command(run_copy, "--train.epochs", 100))
    assert read_all_files(run_copy) == files_before


@pytest.fixture
def run_with_changed_image(train_tiny, tiny_config, run_copy, tmp_path):
    source = shutil.copytree(tiny_config.with_name("images"), tmp_path / "data")
    run = train_tiny(run_copy, {"data.source": source}).run
    (source / "test/bird/0000.png").write_bytes(encode_png(np.zeros((8, 12, 3), np.uint8)))
    return run


def test_changed_image_prevents_resuming(train_tiny, run_with_changed_image):
    run = run_with_changed_image
    with pytest.raises(OutputConflictError, match=r"images in .* have changed"):
        train_tiny(run.path, {"data.source": run.config.data.source})


def test_changed_image_prevents_evaluation(run_with_changed_image):
    with pytest.raises(DatasetError, match="have changed"):
        load_run_scoring_split(run_with_changed_image)


def test_run_resumes_with_moved_images(train_tiny, tiny_config, run_copy, finished_run, tmp_path):
    shutil.rmtree(run_copy / "checkpoints" / "9")
    source = shutil.copytree(tiny_config.with_name("images"), tmp_path / "moved")
    model = train_tiny(run_copy, {"data.source": source})
    assert_same_final_state(run_copy, finished_run)
    assert model.run.config.data.source == str(source)


def test_latest_and_periodic_checkpoints_are_kept(train_tiny, tmp_path):
    train_tiny(tmp_path, {"checkpoint.keep_latest": 1, "checkpoint.keep_every_epochs": 2})
    assert list_steps(tmp_path) == [6, 9]


def test_failed_last_save_raises(train_tiny, tmp_path, monkeypatch):
    save = ocp.CheckpointManager.save

    def fail_at_step_9(manager, step, **options):
        if step == 9:
            raise OSError(28, "No space left on device")
        return save(manager, step, **options)

    monkeypatch.setattr(ocp.CheckpointManager, "save", fail_at_step_9)
    with pytest.raises(GcartError, match="No space left on device"):
        train_tiny(tmp_path)
    assert gcart_jax.load(tmp_path).step == 6


@pytest.mark.parametrize(
    ("field", "first_nan_step", "quantity"), [("variables", 8, "loss"), ("optimiser", 9, "weights")]
)
def test_nan_stops_the_run_and_is_not_saved(
    train_tiny, run_copy, monkeypatch, field, first_nan_step, quantity
):
    step = Trainer.step

    def inject_nan(trainer, *arguments):
        state = step(trainer, *arguments)
        if state.step < first_nan_step:
            return state
        nans = jax.tree.map(lambda leaf: leaf * np.nan, getattr(state, field))
        return state.replace(**{field: nans})

    shutil.rmtree(run_copy / "checkpoints" / "9")
    files_before = read_all_files(run_copy / "checkpoints")
    monkeypatch.setattr(Trainer, "step", inject_nan)
    with pytest.raises(GcartError, match=f"The {quantity} became NaN"):
        train_tiny(run_copy)
    assert read_all_files(run_copy / "checkpoints") == files_before


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    """The finished process and the result of `train.py --config demo`."""
    directory = tmp_path_factory.mktemp("demo")
    # Execution dominates compilation here, so the subprocess turns XLA's optimization back on.
    xla_flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_backend_optimization_level=3".strip()
    process = subprocess.run(
        [sys.executable, "train.py", "--config", "demo", "--out", directory],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"XLA_FLAGS": xla_flags},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    (result_file,) = (directory / "evaluations").iterdir()
    return process, json.loads(result_file.read_text())


def test_demo_prints_device_and_progress(demo_run):
    process, _ = demo_run
    assert "Device: " in process.stdout
    assert re.search(r"loss [\d.]+, [\d,]+ images/s", process.stderr)


def test_demo_data_is_marked_as_generated(demo_run):
    process, result = demo_run
    assert "generated" in process.stdout
    assert result["data"]["generated"]


def test_demo_learns(demo_run):
    _, result = demo_run
    assert result["clean"] > 90


def test_every_corruption_lowers_demo_accuracy(demo_run):
    _, result = demo_run
    assert all(row[-1] < result["clean"] - 20 for row in result["corruptions"].values())
