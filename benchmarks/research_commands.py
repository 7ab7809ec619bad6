"""CPU time and peak memory of `report`, `eval --predictions` and a TFDS source, at three sizes.

The model is tiny, so that the time is the command's own and not the network's.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

_SIZES = ("small", "usual", "large")
_CLASS_COUNT = 10
_DISTINCT_IMAGE_COUNT = 1000
_GCART = (sys.executable, "-c", "from gcart_jax.cli.launch import launch; exit(launch())")
_LOAD_SPLIT = (sys.executable, "-c", "import gcart_jax, sys; gcart_jax.load_dataset(sys.argv[1])")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_BENCHMARKS, default=list(_BENCHMARKS))
    parser.add_argument("--sizes", nargs="+", choices=_SIZES, default=_SIZES)
    parser.add_argument("--inputs", type=Path, help="A directory that keeps the generated inputs.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = (arguments.inputs or Path(scratch)).resolve()
        os.environ["GCART_CACHE_DIR"] = str(directory / "cache")
        for name in arguments.only:
            for size in arguments.sizes:
                _BENCHMARKS[name](directory, _SIZES.index(size))


def measure_tfds(directory: Path, size_index: int) -> None:
    count = (500, 5_000, 50_000)[size_index]
    source = write_tfds_dataset(directory / f"tfds{count}", {"train": count}, side=32)
    shutil.rmtree(directory / "cache" / "data", ignore_errors=True)
    for launch in ("first", "second"):
        measure_command(f"TFDS, {count:,} images, {launch} launch", [*_LOAD_SPLIT, source])


def measure_predictions(directory: Path, size_index: int) -> None:
    count = (100, 10_000, 100_000)[size_index]
    source = write_tfds_dataset(directory / f"test{count}", {"test": count}, side=4)
    command = [*_GCART, "eval", "--run", train_tiny_run(directory), "--data.source", source]
    command += ["--out", directory / "result.json", "--overwrite", "--batch_size=5000"]
    run_command(command)  # This fills the caches.
    measure_command(f"eval, {count:,} images", command)
    for suffix in (".csv", ".parquet"):
        flags = ["--predictions", directory / f"predictions{suffix}"]
        measure_command(f"eval --predictions {suffix}, {count:,} images", [*command, *flags])


def measure_report(directory: Path, size_index: int) -> None:
    method_count, seed_count = ((2, 1), (9, 3), (9, 30))[size_index]
    runs = directory / f"runs{method_count * seed_count}"
    for method, seed in np.ndindex(method_count, seed_count):
        path = runs / f"method{method}-seed{seed}"
        if not path.exists():
            shutil.copytree(train_tiny_run(directory), path)
            record = json.loads((path / "run.json").read_bytes())
            record["config"] |= {"name": f"method{method}", "seed": seed}
            (path / "run.json").write_text(json.dumps(record))
    command = [*_GCART, "report", runs, "--reference=method0", "--out", directory / "report"]
    measure_command(f"report --quick, {method_count * seed_count} runs", [*command, "--quick"])
    measure_command(f"report, {method_count * seed_count} runs", command)


def train_tiny_run(directory: Path) -> Path:
    """Train a baseline once, and score it on as many images as CIFAR-10's test set has."""
    run = directory / "run"
    if not (run / "evaluations").exists():
        source = write_tfds_dataset(directory / "tiny", {"train": 100, "test": 10_000}, side=4)
        flags = ["--backbone.widths=[8]", "--backbone.blocks=[1]", "--train.epochs=3"]
        command = [*_GCART, "train", "--config=baseline", "--data.source", source, "--out", run]
        run_command([*command, *flags])
    return run


def write_tfds_dataset(directory: Path, counts: dict[str, int], side: int) -> Path:
    """Write splits of repeated noise images. TFDS's own writer would take minutes."""
    if directory.exists():
        return directory
    import tensorflow_datasets as tfds
    from array_record.python.array_record_module import ArrayRecordWriter

    label_feature = tfds.features.ClassLabel(num_classes=_CLASS_COUNT)
    features = tfds.features.FeaturesDict({"image": tfds.features.Image(), "label": label_feature})
    directory.mkdir(parents=True)
    for split, count in counts.items():
        shape = min(count, _DISTINCT_IMAGE_COUNT), side, side, 3
        images = np.random.default_rng(list(split.encode())).integers(0, 256, shape, np.uint8)
        records = [
            features.serialize_example(
                {"image": Image.fromarray(image), "label": index % _CLASS_COUNT}
            )
            for index, image in enumerate(images)
        ]
        path = directory / f"noise-{split}.array_record-00000-of-00001"
        writer = ArrayRecordWriter(str(path), "group_size:1,uncompressed")
        for index in range(count):
            writer.write(records[index % len(records)])
        writer.close()
    features.save_config(directory)
    splits = [{"name": split, "shardLengths": [count]} for split, count in counts.items()]
    info = {"name": "noise", "version": "1.0.0", "fileFormat": "array_record", "splits": splits}
    (directory / "dataset_info.json").write_text(json.dumps(info))
    return directory


def run_command(command: Sequence[object]) -> tuple[float, float]:
    """Run `command`, and return its CPU seconds and its peak memory in MiB."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(log.read().decode(errors="replace"))
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_command(title: str, command: Sequence[object]) -> None:
    seconds, mebibytes = run_command(command)
    print(f"{title}: {seconds:.1f} s, {mebibytes:,.0f} MiB", flush=True)


_BENCHMARKS: dict[str, Callable[[Path, int], None]] = {
    "tfds": measure_tfds,
    "predictions": measure_predictions,
    "report": measure_report,
}

if __name__ == "__main__":
    main()
