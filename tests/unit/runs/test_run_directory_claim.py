"""Naming and claiming an output directory."""

from dataclasses import replace

import filelock
import pytest

from gcart_jax.config.loading import load_config
from gcart_jax.errors import OutputConflictError
from gcart_jax.runs.record import read_run
from gcart_jax.runs.run_directory import check_destination, compute_run_name
from tests.helpers.run_files import DATA_RECORD, read_all_files, write_untrained_run


def build_config(overrides=None):
    return load_config(["gcart"], overrides)


@pytest.fixture
def run(tmp_path):
    return write_untrained_run(tmp_path / "run", build_config())


def test_name_ignores_data_path_and_checkpoint_policy():
    config = build_config({"data.source": "/moved", "checkpoint.keep_latest": 9})
    assert compute_run_name(config, DATA_RECORD) == compute_run_name(build_config(), DATA_RECORD)


def test_name_depends_on_training_settings():
    config = build_config({"train.epochs": 2})
    assert compute_run_name(config, DATA_RECORD) != compute_run_name(build_config(), DATA_RECORD)


def test_name_depends_on_training_images():
    other_data = replace(DATA_RECORD, training_fingerprint="other")
    assert compute_run_name(build_config(), other_data) != compute_run_name(
        build_config(), DATA_RECORD
    )


def test_config_conflict_lists_the_differing_keys(run):
    files_before = read_all_files(run.path)
    with pytest.raises(OutputConflictError) as error:
        write_untrained_run(run.path, build_config({"train.epochs": 3, "frontend.bins": 8}))
    expected = "(frontend.bins: stored 16, requested 8; train.epochs: stored 100, requested 3)"
    assert expected in str(error.value)
    assert read_all_files(run.path) == files_before


def test_other_source_with_other_images_is_rejected(run):
    other_data = replace(DATA_RECORD, training_fingerprint="other")
    with pytest.raises(OutputConflictError, match=r"data\.source: stored"):
        write_untrained_run(run.path, build_config({"data.source": "demo"}), other_data)


@pytest.mark.parametrize(("name", "pattern"), [(".", "not empty"), ("config.yaml", "is a file")])
def test_unrelated_output_path_is_rejected(tmp_path, name, pattern):
    (tmp_path / "config.yaml").write_text("unrelated")
    with pytest.raises(OutputConflictError, match=pattern):
        check_destination(tmp_path / name, build_config())
    assert read_all_files(tmp_path) == {tmp_path / "config.yaml": b"unrelated"}


def test_locked_run_is_rejected(run):
    with (
        filelock.FileLock(run.path / ".lock"),
        pytest.raises(OutputConflictError, match="Another process"),
    ):
        write_untrained_run(run.path, run.config)


def test_editing_config_yaml_does_not_change_the_run(run):
    (run.path / "config.yaml").write_text("backbone: {stem_stride: 2}")
    assert read_run(run.path).config == run.config
