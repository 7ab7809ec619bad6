"""Corrupt files, full disks, untrusted run directories, and inputs that exceed limits."""

import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax import GcartError
from gcart_jax.arrays import digest_pytree
from gcart_jax.datasets.cache import CacheKey, load_or_compute
from gcart_jax.runs.checkpoints import Checkpoints
from tests.helpers import kills
from tests.helpers.datasets import corrupt_file
from tests.helpers.photos import make_dark_photo, save_image

SWEEP_AXIS = list(range(1, 102))
TRIAL_COUNT = int(os.environ.get("GCART_TEST_CORRUPTIONS", 12))


def corrupt_bytes(content, generator):
    """Return `content` with one random bit flipped, or truncated at a random offset."""
    offset = generator.randrange(len(content))
    flipped = bytearray(content)
    flipped[offset] ^= 1 << generator.randrange(8)
    return generator.choice([bytes(flipped), content[:offset]])


def run_with_limits(limits, *arguments):
    """Run `gcart` in a subprocess with these resource `limits`, and return its one error line."""
    statements = [
        "import resource, sys",
        *(
            f"resource.setrlimit(resource.RLIMIT_{name}, ({limit}, {limit}))"
            for name, limit in limits.items()
        ),
        "from gcart_jax.cli.main import main",
        "sys.exit(main())",
    ]
    command = [sys.executable, "-c", "\n".join(statements), *map(str, arguments)]
    process = subprocess.run(command, capture_output=True)
    (line,) = (line for line in process.stderr.decode().split("\n") if line and "\r" not in line)
    assert process.returncode == 1
    return line


def test_corrupt_checkpoint_file_is_detected_or_has_no_effect(run_copy):
    checkpoints = Checkpoints(run_copy / "checkpoints")
    generator = random.Random(0)
    detected_count = 0
    expected_digest = digest_pytree(checkpoints.restore(9, "variables", "progress"))
    files = sorted(path for path in (checkpoints.path / "9").rglob("*") if path.is_file())
    for path in generator.choices([path for path in files if path.stat().st_size], k=TRIAL_COUNT):
        content = path.read_bytes()
        path.write_bytes(corrupt_bytes(content, generator))
        try:
            assert digest_pytree(checkpoints.restore(9, "variables", "progress")) == expected_digest
        except GcartError:
            detected_count += 1
        path.write_bytes(content)
    print(f"{detected_count} of {TRIAL_COUNT} were detected")
    assert detected_count > TRIAL_COUNT / 2


def test_corrupt_dataset_cache_entry_never_changes_the_data(tmp_path, monkeypatch):
    monkeypatch.setenv("GCART_CACHE_DIR", str(tmp_path))
    expected = {"pixels": make_dark_photo(40, 40), "labels": np.arange(9)}
    generator = random.Random(0)
    load_or_compute(CacheKey("train", "key"), lambda: expected)
    (entry,) = tmp_path.rglob("*.npz")
    content = entry.read_bytes()
    # With a smaller shape, the reader stops before the zip's checksum is verified.
    variants = [content.replace(b"(40, 40, 3)", b"(00, 40, 3)")]
    variants += [corrupt_bytes(content, generator) for _ in range(5 * TRIAL_COUNT)]
    for variant in variants:
        entry.write_bytes(variant)
        actual = load_or_compute(CacheKey("train", "key"), lambda: expected)
        assert actual.keys() == expected.keys()
        for name, array in expected.items():
            assert_array_equal(actual[name], array, strict=True)


def test_corrupt_compilation_cache_does_not_change_the_output(tmp_path, monkeypatch):
    monkeypatch.setenv("GCART_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    arguments = ["enhance", save_image(make_dark_photo(), tmp_path / "a.png"), "--method=gamma_2.2"]
    kills.run_command(arguments, tmp_path / "first.png")
    entries = list((tmp_path / "compiled").glob("jit_*-cache"))
    assert entries
    for entry in entries:
        corrupt_file(entry, "cut")
    printed = kills.run_command(arguments, tmp_path / "second.png")
    assert printed == f"Saved {tmp_path / 'second.png'}\n"
    assert (tmp_path / "second.png").read_bytes() == (tmp_path / "first.png").read_bytes()


def test_checkpoint_renamed_to_another_step_is_rejected(run_cli_expect_error, run_copy):
    shutil.rmtree(run_copy / "checkpoints" / "9")
    shutil.copytree(run_copy / "checkpoints" / "3", run_copy / "checkpoints" / "9")
    assert "step 3" in run_cli_expect_error("eval", "--run", run_copy)


def test_training_resumes_from_the_last_checkpoint_after_a_full_disk(
    run_cli, run_copy, finished_run, tiny_config
):
    shutil.rmtree(run_copy / "checkpoints" / "9")
    command = ("train", "--config", tiny_config, "--out", run_copy)
    assert "step 9" in run_with_limits({"FSIZE": 3000}, *command)
    assert "from step 6" in run_cli(*command)
    assert gcart_jax.load(run_copy).digest == gcart_jax.load(finished_run).digest


def test_full_disk_leaves_the_previous_photo_intact(tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    target = tmp_path / "out" / "a.png"
    gcart_jax.enhance_files(source, target, "he")  # Compile before file sizes are limited.
    target.write_text("previous")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(GcartError, match="Cannot write"):
            gcart_jax.enhance_files(source, target, "he", overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in target.parent.iterdir()] == ["previous"]


def test_run_directory_below_a_file_is_reported(run_cli_expect_error, tiny_config, tmp_path):
    (tmp_path / "file").touch()
    command = "train", "--config", tiny_config, "--out", tmp_path / "file" / "run"
    assert "Cannot write" in run_cli_expect_error(*command)


def test_out_of_memory_error_names_the_batch_size_key(tmp_path):
    backbone = ["--backbone.widths=[512]", "--backbone.blocks=[1]", "--backbone.stem_stride=1"]
    flags = ["--config", "demo", *backbone, "--train.batch_size=4800", "--out", tmp_path]
    assert "train.batch_size" in run_with_limits({"DATA": 8 * 2**30}, "train", *flags)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#" * 200_000, "100,000 bytes"),
        ("seed: " + "[" * 40_000, " 16"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        ("seed: !!python/object/apply:os.getpid []\nsweep.methods: [he]", "seed"),
        (
            f"sweep: {{methods: [he], seeds: {SWEEP_AXIS}, grid: {{train.epochs: {SWEEP_AXIS}}}}}",
            "10,000",
        ),
    ],
    ids=["size", "depth", "aliases", "code", "run count"],
)
def test_config_over_a_limit_is_rejected_in_bounded_time_and_memory(tmp_path, text, expected):
    (tmp_path / "a.yaml").write_text(text)
    command = "sweep", "--config", tmp_path / "a.yaml", "--list"
    line = run_with_limits({"DATA": 2**28, "CPU": 10}, *command)
    assert expected in line.replace(str(tmp_path), "")


def test_evaluation_does_not_write_through_a_symlink_in_a_run(
    run_cli_expect_error, run_copy, tmp_path
):
    outside_directory = tmp_path / "outside"
    outside_directory.mkdir()
    shutil.rmtree(run_copy / "evaluations")
    (run_copy / "evaluations").symlink_to(outside_directory)
    message = run_cli_expect_error("eval", "--run", run_copy, "--suite", "clean")
    assert re.search(r"evaluations is a (sym|symbolic )?link", message)
    assert not list(outside_directory.iterdir())


@pytest.mark.parametrize(
    ("override", "pattern"),
    [
        ({"name": "../../elsewhere"}, "name must"),
        ({"frontend": {"kind": "os.system"}}, "plug-in"),
        ({"backbone": {"widths": [16], "blocks": [1]}}, "do not (fit|match)"),
    ],
    ids=["name", "frontend", "backbone"],
)
def test_modified_run_config_is_rejected(run_cli_expect_error, run_copy, override, pattern):
    record = json.loads((run_copy / "run.json").read_text())
    record["config"] |= override
    (run_copy / "run.json").write_text(json.dumps(record))
    assert re.search(pattern, run_cli_expect_error("eval", "--run", run_copy))
