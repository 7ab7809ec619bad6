"""Training and evaluation on one device, four simulated devices, and two processes on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from subprocess import PIPE

import jax
import pytest
from numpy.testing import assert_allclose

from gcart_jax.runs.checkpoints import Checkpoints
from gcart_jax.runs.metrics import read_metrics
from tests.helpers.device_workers import TIMEOUT_SECONDS, DeviceWorkers, make_host_flags
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.random_classifiers import assert_trees_close, run_sharded_inference

TOPOLOGIES = {"one_device": (1, 1), "four_devices": (1, 4), "two_processes": (2, 1)}
TRAIN_FLAGS = [
    "--train.batch_size=7",  # 22 images make batches of 7, 7, 7 and 1.
    "--backbone.widths=[32]",  # The minimum for Winograd's convolution.
    "--train.epochs=2",
    "--train.learning_rate=0.01",
    "--train.adam_epsilon=0.01",  # This keeps Adam from amplifying rounding errors.
]
RESULT_PATH = "evaluations/paper-step8.json"


@pytest.fixture(scope="module")
def workers():
    jobs = {name: DeviceWorkers(*counts) for name, counts in TOPOLOGIES.items()}
    yield jobs
    assert [job.close() for job in jobs.values()] == [[0], [0], [0, 0]]


def run_successfully(job, *arguments, **options):
    """Assert that the command succeeds in every process, and return the first one's stdout."""
    results = job.run_command(*arguments, **options)
    for result in results:
        assert result.returncode == 0, result.stderr
    return results[0].stdout


def run_training(job, config, run, *flags, **options):
    arguments = ["--config", config, *TRAIN_FLAGS, *flags, "--out", run]
    return run_successfully(job, "train", *arguments, **options)


def read_result(path):
    return json.loads(path.read_text())


def assert_runs_match(actual, expected):
    variables, metrics, results = [], [], []
    for run in (actual, expected):
        variables.append(Checkpoints(run / "checkpoints").restore(8, "variables"))
        rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
        metrics.append([(row["step"], row["loss"], row["accuracy"]) for row in rows])
        result = read_result(run / RESULT_PATH)
        results.append([result[key] for key in ("count", "clean", "corruptions")])
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=2e-4), *variables)
    assert_allclose(*metrics, atol=1e-4)
    assert results[0] == results[1]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, workers, tiny_config):
    """Each topology's run, with its evaluation on another topology in `other_topology.json`."""
    paths = {name: tmp_path_factory.mktemp("run") / "run" for name in TOPOLOGIES}

    def train(topology, device):
        stdout = run_training(workers[topology], tiny_config, paths[topology])
        assert f"Device: {device}," in stdout

    def evaluate(writer, reader):
        result_path = paths[writer].with_name("other_topology.json")
        run_successfully(workers[reader], "eval", "--run", paths[writer], "--out", result_path)

    train("one_device", "CPU")
    train("four_devices", "4 x CPU")
    # `eval` connects these two processes. In the SIGTERM test, `train` does.
    evaluate("four_devices", "two_processes")
    train("two_processes", "2 x CPU in 2 processes")
    evaluate("one_device", "four_devices")
    evaluate("two_processes", "one_device")
    return paths


@pytest.mark.parametrize("topology", ["four_devices", "two_processes"])
def test_training_matches_one_device(runs, topology):
    assert_runs_match(runs[topology], runs["one_device"])


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ("one_device", "two_processes"),
        ("four_devices", "one_device"),
        ("two_processes", "four_devices"),
    ],
)
def test_run_resumes_on_another_topology(workers, runs, tiny_config, tmp_path, writer, reader):
    run = shutil.copytree(runs[writer], tmp_path / "run")
    for name in ("checkpoints/8", "evaluations"):
        shutil.rmtree(run / name)
    # Only the primary host needs the run directory.
    flags = ["--out", tmp_path / "unused"] if reader == "two_processes" else []
    stdout = run_training(workers[reader], tiny_config, run, last_process_flags=flags)
    assert re.search(r"Resuming .*step 4\b", stdout)
    assert_runs_match(run, runs[writer])
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize("writer", TOPOLOGIES)
def test_run_evaluates_equally_on_another_topology(runs, writer):
    actual = read_result(runs[writer].with_name("other_topology.json"))
    expected = read_result(runs[writer] / RESULT_PATH)
    assert actual.pop("device") != expected.pop("device")
    assert actual == expected


def test_streaming_in_two_processes_matches_one_device(workers, runs, tiny_config, tmp_path):
    run_training(workers["two_processes"], tiny_config, tmp_path, "--data.memory_gib=0")
    assert_runs_match(tmp_path, runs["one_device"])


def test_config_mismatch_stops_all_processes(workers, tiny_config, tmp_path):
    results = workers["two_processes"].run_command(
        "train", "--config", tiny_config, "--out", tmp_path / "run", last_process_flags=["--seed=1"]
    )
    for result in results:
        assert result.returncode != 0
        assert re.search("Process 1 .* differ from process 0", result.stderr)
    assert not (tmp_path / "run").exists()


def test_folded_inference_does_not_gather_a_sharded_batch(workers):
    hlo, actual, expected = workers["four_devices"].call_function(run_sharded_inference)
    assert "all-gather" not in hlo
    assert_trees_close(actual, expected)


@pytest.fixture
def training_processes(tiny_config, tmp_path):
    """Two `train.py` processes whose run in `tmp_path` lasts until the test ends."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
    flags = ["--config", tiny_config, "--train.epochs=100000", "--out", tmp_path]
    with ExitStack() as stack:
        processes = []
        for host_flags in make_host_flags(2):
            command = [sys.executable, REPOSITORY_ROOT / "train.py", *flags, *host_flags]
            process = subprocess.Popen(command, env=environment, stdout=PIPE, text=True)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def test_sigterm_to_one_process_saves_and_stops_both(training_processes, tmp_path):
    primary, secondary = training_processes
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while secondary.poll() is None and not read_metrics(tmp_path):
        assert time.monotonic() < deadline, "training did not start"
        time.sleep(0.05)
    secondary.terminate()
    stdout, _ = primary.communicate(timeout=TIMEOUT_SECONDS)
    secondary.communicate(timeout=TIMEOUT_SECONDS)
    assert (primary.returncode, secondary.returncode) == (130, 143)
    last_step = Checkpoints(tmp_path / "checkpoints").list_steps()[-1]
    assert re.search(rf"Saved .*step {last_step}\b", stdout)
