"""Time the GC-ART authors' own `run_one.py`, unchanged, from the timestamps of its log lines.

python -m benchmarks.authors CHECKOUT --python TORCH_PYTHON
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

_TRAINING_IMAGES = 50_000
_TEST_IMAGES = 10_000
_LAST_BATCH = r"batch 48/49"
_EPOCH_END = r"clean_acc="
_CELL_END = r"@\d: "


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.authors", description=__doc__)
    parser.add_argument("checkout", type=Path, help="The directory of the authors' code.")
    parser.add_argument("--python", default=sys.executable, help="The interpreter to run it.")
    parser.add_argument("--epochs", type=int, default=6, help="The first two are not timed.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as output_directory:
        command = [arguments.python, "-u", "run_one.py", "--model=gcart"]
        command += [f"--epochs={arguments.epochs}", f"--out-dir={output_directory}"]
        with subprocess.Popen(
            command, cwd=arguments.checkout, stdout=subprocess.PIPE, text=True
        ) as process:
            log = [(time.perf_counter(), line) for line in process.stdout or ()]
    if process.returncode:
        sys.exit(f"error: run_one.py exited with status {process.returncode}.")
    print(json.dumps(compute_rates(log)))


def compute_rates(log: list[tuple[float, str]]) -> dict[str, float]:
    """Return median images per second. Training excludes the evaluation after each epoch."""

    def find_times(pattern: str) -> list[float]:
        return [timestamp for timestamp, line in log if re.search(pattern, line)]

    last_batches, epoch_ends, cell_ends = map(find_times, (_LAST_BATCH, _EPOCH_END, _CELL_END))
    epochs = [end - start for start, end in zip(epoch_ends[1:], last_batches[2:], strict=False)]
    cell_seconds = (cell_ends[-1] - epoch_ends[-1]) / len(cell_ends)
    return {
        "training_images_per_second": _TRAINING_IMAGES / median(epochs),
        "evaluation_images_per_second": _TEST_IMAGES / cell_seconds,
    }


if __name__ == "__main__":
    main()
