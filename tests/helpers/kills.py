"""Kill a command at random times, and check that its result equals an uninterrupted run's.

python -m tests.helpers.kills --kills 50
"""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from gcart_jax.arrays import digest_pytree
from gcart_jax.runs.metrics import read_metrics
from gcart_jax.runs.resolve import find_runs, open_run
from tests.helpers.datasets import write_tiny_config
from tests.helpers.photos import make_dark_photo, save_image

# A background job inherits an ignored SIGINT, so the default handler is restored.
_SCRIPT = """import signal, sys, gcart_jax.cli.launch as cli
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(cli.launch())"""
GCART_COMMAND = [sys.executable, "-c", _SCRIPT]
_TEMPORARY_FILE_PATTERNS = ("**/*.orbax-checkpoint-tmp", "**/.gcart-*.tmp*")


def build_commands(directory, epoch_count=40, photo_count=40):
    """Write the inputs, and return each command's arguments without the output directory."""
    config = write_tiny_config(directory)
    (directory / "sweep.yaml").write_text("sweep: {methods: [gcart], seeds: [1, 2]}")
    for index in range(photo_count):
        save_image(
            make_dark_photo(300 + index, 400, index),
            directory / "photos" / f"{index % 3}" / f"{index}.png",
        )
    # This interval also saves checkpoints within epochs, and so deletes old ones frequently.
    flags = ["--config", config, "--train.epochs", epoch_count, "--checkpoint.every_minutes", 1e-4]
    return {
        "train": ["train", *flags, "--out"],
        "sweep": ["sweep", "--config", directory / "sweep.yaml", *flags, "--out"],
        "enhance": ["enhance", directory / "photos"],
    }


def start_command(arguments, output_path):
    command = [*GCART_COMMAND, *map(str, arguments), str(output_path)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run_command(arguments, output_path):
    """Run a command that must succeed in a subprocess, and return its stdout and stderr."""
    process = start_command(arguments, output_path)
    printed, _ = process.communicate()
    assert process.returncode == 0, printed
    return printed


def has_temporary_files(directory):
    try:
        return any(any(directory.glob(pattern)) for pattern in _TEMPORARY_FILE_PATTERNS)
    except OSError:  # A subdirectory was deleted while it was being listed.
        return False


def interrupt_command(
    arguments, output_path, signal_number, is_ready, delay=0.0, poll_interval=0.005
):
    """Signal a command after `delay` seconds, once `is_ready()`. Return its status and output."""
    process = start_command(arguments, output_path)
    time.sleep(delay)
    while process.poll() is None and not is_ready():
        time.sleep(poll_interval)
    process.send_signal(signal_number)
    printed, _ = process.communicate()
    assert process.returncode in (0, -signal_number, 128 + signal_number), printed
    assert "Traceback" not in printed, printed
    return process.returncode, printed


def read_final_state(directory):
    """Return what an interruption must not change: checkpoints, metrics, results and photos."""
    state = {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.png")}
    for run_path in find_runs(directory):
        checkpoints = open_run(run_path)[0].checkpoints
        checkpoint = checkpoints.restore(checkpoints.list_steps()[-1], "variables", "progress")
        metrics = [row | {"time": 0, "images_per_second": 0} for row in read_metrics(run_path)]
        results = [
            json.loads(path.read_text()) for path in (run_path / "evaluations").glob("*.json")
        ]
        state[run_path.relative_to(directory)] = digest_pytree(checkpoint), metrics, results
    assert state
    return state


def run_kill_trials(arguments, directory, kill_count, seed=0):
    """Kill and resume a command until it completes, and repeat until `kill_count` kills."""
    run_command(arguments, directory / "warmup")
    start_time = time.monotonic()
    run_command(arguments, directory / "uninterrupted")
    duration = time.monotonic() - start_time
    expected = read_final_state(directory / "uninterrupted")
    generator = random.Random(seed)
    counts = Counter()
    while counts["kills"] < kill_count:
        output_path = directory / f"interrupted{counts['results compared']}"
        is_writing = partial(has_temporary_files, output_path)
        status = None
        while status != 0 and counts["kills"] < kill_count:
            # Every second kill waits for a partially written file.
            is_ready = is_writing if counts["kills"] % 2 else lambda: True
            delay = generator.uniform(0, duration)
            status, _ = interrupt_command(
                arguments, output_path, signal.SIGKILL, is_ready, delay, poll_interval=0.0005
            )
            counts.update({"kills": status != 0, "while writing": status != 0 and is_writing()})
        run_command(arguments, output_path)
        assert read_final_state(output_path) == expected
        counts["results compared"] += 1
    return dict(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--only", nargs="+", default=["train", "sweep", "enhance"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        commands = build_commands(Path(directory))
        for name in options.only:
            counts = run_kill_trials(commands[name], Path(directory, name), options.kills)
            print(name, counts, flush=True)


if __name__ == "__main__":
    main()
