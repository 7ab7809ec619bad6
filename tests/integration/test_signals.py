"""Interruption by SIGTERM, SIGINT and SIGKILL. `tests.helpers.kills` is the long version."""

import signal
import subprocess
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from gcart_jax.cli.main import main
from gcart_jax.runs.checkpoints import Checkpoints
from gcart_jax.runs.metrics import read_metrics
from tests.helpers import kills

STEPS_PER_EPOCH = 3


class Interruption(NamedTuple):
    """One signal, and the state in which it left the command."""

    signal_number: int
    status: int
    printed: str
    checkpoint_step: int | None
    metrics_row_count: int | None


class InterruptedCommand(NamedTuple):
    interruptions: list[Interruption]
    kill_status: int
    output_directory: Path
    reference_directory: Path


def measure_progress(directory):
    """Return a byte count that grows with each epoch or photo."""
    patterns = "metrics.jsonl", "*/metrics.jsonl", "*/[!.]*.png"
    return sum(path.stat().st_size for pattern in patterns for path in directory.glob(pattern))


def interrupt_after_progress(arguments, directory, signal_number):
    initial_progress = measure_progress(directory)
    status, printed = kills.interrupt_command(
        arguments, directory, signal_number, lambda: measure_progress(directory) > initial_progress
    )
    if arguments[0] != "train":
        return Interruption(signal_number, status, printed, None, None)
    step = Checkpoints(directory / "checkpoints").list_steps()[-1]
    return Interruption(signal_number, status, printed, step, len(read_metrics(directory)))


def interrupt_and_resume(arguments, directory, signal_numbers):
    """Send each signal and then SIGKILL to successive subprocesses, and complete the command."""
    output_directory = directory / "interrupted"
    reference_directory = directory / "uninterrupted"
    # Only the runs that receive a signal need a subprocess. This one warms the compilation cache.
    assert main([*map(str, arguments), str(reference_directory)]) == 0
    interruptions = [
        interrupt_after_progress(arguments, output_directory, signal_number)
        for signal_number in signal_numbers
    ]
    is_writing = partial(kills.has_temporary_files, output_directory)
    kill_status, _ = kills.interrupt_command(
        arguments, output_directory, signal.SIGKILL, is_writing
    )
    assert main([*map(str, arguments), str(output_directory)]) == 0
    return InterruptedCommand(interruptions, kill_status, output_directory, reference_directory)


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return kills.build_commands(tmp_path_factory.mktemp("inputs"), epoch_count=30, photo_count=12)


@pytest.fixture(scope="module")
def interrupted_train(commands, tmp_path_factory):
    signal_numbers = signal.SIGTERM, signal.SIGINT
    return interrupt_and_resume(commands["train"], tmp_path_factory.mktemp("train"), signal_numbers)


@pytest.fixture(scope="module")
def interrupted_sweep(commands, tmp_path_factory):
    return interrupt_and_resume(
        commands["sweep"], tmp_path_factory.mktemp("sweep"), [signal.SIGTERM]
    )


@pytest.fixture(scope="module")
def interrupted_enhance(commands, tmp_path_factory):
    return interrupt_and_resume(
        commands["enhance"], tmp_path_factory.mktemp("enhance"), [signal.SIGTERM]
    )


@pytest.fixture(params=["train", "sweep", "enhance"])
def interrupted(request):
    return request.getfixturevalue(f"interrupted_{request.param}")


def test_exit_status_is_128_plus_the_signal_number(interrupted):
    for interruption in interrupted.interruptions:
        assert interruption.status == 128 + interruption.signal_number


def test_resumed_command_is_bit_identical_to_an_uninterrupted_one(interrupted):
    expected = kills.read_final_state(interrupted.reference_directory)
    assert kills.read_final_state(interrupted.output_directory) == expected


def test_resumed_command_removes_temporary_files(interrupted):
    assert not kills.has_temporary_files(interrupted.output_directory)


# A photo is written in a millisecond, so the kill may miss it.
@pytest.mark.parametrize("interrupted", ["train", "sweep"], indirect=True)
def test_sigkill_arrives_before_the_command_completes(interrupted):
    assert interrupted.kill_status == -signal.SIGKILL


def test_interrupted_training_saves_and_reports_a_checkpoint(interrupted_train):
    for interruption in interrupted_train.interruptions:
        assert f"step {interruption.checkpoint_step}." in interruption.printed
        assert interruption.metrics_row_count == interruption.checkpoint_step // STEPS_PER_EPOCH


def test_signal_during_progress_bar_construction_prints_one_line(commands, tmp_path):
    plugin = tmp_path / "raise_signal.py"
    plugin.write_text(
        "import signal, tqdm\n"
        "tqdm.tqdm.__init__ = lambda *_, **__: signal.raise_signal(signal.SIGTERM)\n"
        "tqdm.tqdm.__del__ = lambda bar: bar.disable\n"  # As in older releases.
    )
    command = [*kills.GCART_COMMAND, *commands["enhance"], tmp_path / "out", "--plugin", plugin]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 128 + signal.SIGTERM
    (line,) = process.stderr.splitlines()
    assert line.startswith("error: Interrupted.")
