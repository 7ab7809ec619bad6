"""The measurements that run `train.py` in a subprocess."""

import io
import json
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.cases import Case, Scale, get_training_size, make_labeled_images
from benchmarks.timing import Measurement, time_call

REPOSITORY_ROOT = Path(__file__).parents[1]
_CIFAR_TRAINING_IMAGES = 50_000


def measure_train(case: Case, scale: Scale, directory: Path) -> Measurement:
    """Time whole epochs, checkpoints included, from the timestamps in the run's metrics."""
    run_directory = Path(mkdtemp(dir=directory))
    image_count, _ = get_training_size(case, scale)
    # As on CIFAR-10, one checkpoint for each 50,000 images.
    checkpoint_interval = max(1, _CIFAR_TRAINING_IMAGES // image_count)
    command = _build_command(
        scale, directory, image_count, run_directory, is_fast=case.size == "fast"
    )
    _run_command([*command, f"--checkpoint.every_epochs={checkpoint_interval}"])
    rows = [json.loads(row) for row in (run_directory / "metrics.jsonl").read_text().splitlines()]
    seconds = [next_row["time"] - row["time"] for row, next_row in pairwise(rows)]
    return {
        "first_seconds": image_count / rows[0]["images_per_second"],
        "seconds": seconds,
    }


def measure_launch(case: Case, scale: Scale, directory: Path) -> Measurement:
    """Time the command until the end of its first step, on a dataset of CIFAR-10's size."""
    image_count = _CIFAR_TRAINING_IMAGES if scale.training_images > 100 else scale.training_images

    def time_first_step() -> float:
        command = _build_command(scale, directory, image_count, Path(mkdtemp(dir=directory)))
        start_time = time.perf_counter()
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as process:
            output = b""
            while b"Epoch" not in output:
                byte = process.stderr.read(1) if process.stderr else b""
                if not byte:
                    raise RuntimeError(output.decode())
                output += byte
            process.kill()
            return time.perf_counter() - start_time

    help_seconds = [
        time_call(lambda: _run_command([sys.executable, REPOSITORY_ROOT / "train.py", "--help"]))
        for _ in range(3)
    ]
    first, *warm_seconds = (time_first_step() for _ in range(4))
    return {"first_seconds": first, "seconds": warm_seconds, "help_seconds": help_seconds}


def get_device_peak_bytes() -> None:
    return None


def train_short_run(scale: Scale, directory: Path, method: str) -> Path:
    """Train `method` for one step, and return its run directory."""
    run_directory = directory / f"run-{method}"
    if not run_directory.exists():
        _run_command(
            [*_build_command(scale, directory, 10, run_directory, method), "--train.epochs=1"]
        )
    return run_directory


def _build_command(
    scale: Scale,
    directory: Path,
    image_count: int,
    run_directory: Path,
    method: str = "gcart",
    is_fast: bool = False,
) -> list[str | Path]:
    resnet_flags = [
        f"--backbone.widths={list(scale.widths)}",
        f"--backbone.blocks={[2] * len(scale.widths)}",
        f"--train.batch_size={scale.batch_size}",
    ]
    return [
        *(sys.executable, REPOSITORY_ROOT / "train.py", "--config", method, "--out", run_directory),
        *(["--config=fast"] if is_fast else resnet_flags),
        f"--data.source={_write_dataset(directory, image_count)}",
        f"--train.epochs={scale.epochs}",
    ]


def _write_dataset(directory: Path, training_images: int) -> Path:
    source = directory / f"data-{training_images}"
    if not source.exists():
        source.mkdir()
        pixels, labels = make_labeled_images(training_images + 10)
        for split, rows in (("train", slice(-10)), ("test", slice(-10, None))):
            table = pa.table({"img": list(map(_encode_png, pixels[rows])), "label": labels[rows]})
            pq.write_table(table, source / f"{split}.parquet")
    return source


def _encode_png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _run_command(command: list[str | Path]) -> None:
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
