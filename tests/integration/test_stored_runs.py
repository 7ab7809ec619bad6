"""Runs that earlier releases wrote, as tests/README.md describes. The archives never change."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.config.loading import load_config
from gcart_jax.runs.metrics import read_metrics
from gcart_jax.runs.resolve import open_run
from gcart_jax.runs.run_directory import compute_run_name
from gcart_jax.workflows.training import train_run
from tests.helpers.paths import REPOSITORY_ROOT

ARCHIVE_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored"
ARCHIVES = sorted(path.stem for path in ARCHIVE_DIRECTORY.glob("*.zip"))
RESUMABLE_ARCHIVES = [name for name in ARCHIVES if not name.endswith(("enhancer", "lantern"))]


def unpack_run(archive, directory):
    """Return the run directory in `archive`, and the outputs that its release computed."""
    shutil.unpack_archive(ARCHIVE_DIRECTORY / f"{archive}.zip", directory)
    (record,) = directory.glob("*/run.json")
    with np.load(directory / "expected.npz") as expected:
        return record.parent, dict(expected)


def load_stored_config(run, overrides=()):
    photos = run.with_name("photos")
    source = {"data.source": str(photos)} if photos.exists() else {}
    return load_config([run / "config.yaml"], source | dict(overrides))


def assert_same_outputs(model, expected, logits_tolerance):
    white = 65535 if expected["images"].dtype == np.uint16 else 1
    assert_allclose(model.enhance(expected["images"]), expected["enhanced"], atol=1e-4 * white)
    if "logits" in expected:
        logits = model.predict(expected["images"])
        assert_allclose(logits, expected["logits"], atol=logits_tolerance)


@pytest.mark.parametrize("archive", ARCHIVES)
def test_stored_run_opens_with_the_same_outputs(archive, tmp_path):
    run, expected = unpack_run(archive, tmp_path)
    assert_same_outputs(gcart_jax.load(run), expected, 1e-4)


@pytest.mark.parametrize("archive", ARCHIVES)
def test_stored_run_keeps_its_default_name(archive, tmp_path):
    run, _ = open_run(unpack_run(archive, tmp_path)[0])
    assert compute_run_name(run.config, run.data) == run.path.name


@pytest.mark.parametrize("archive", RESUMABLE_ARCHIVES)
def test_stored_run_resumes_in_its_default_directory(archive, run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, expected = unpack_run(archive, tmp_path / "runs")
    expected_losses = [row["loss"] for row in read_metrics(run)]
    shutil.rmtree(run / "checkpoints" / "4")
    photos = run.with_name("photos")
    flags = ["--data.source", photos] if photos.exists() else []
    assert "Resuming from step 2" in run_cli("train", "--config", run / "config.yaml", *flags)
    assert list(run.parent.glob("*/run.json")) == [run / "run.json"]
    assert_same_outputs(gcart_jax.load(run), expected, 1e-3)
    assert_allclose([row["loss"] for row in read_metrics(run)], expected_losses, rtol=1e-4)
    # Resuming has rewritten run.json in the current format.
    assert train_run(load_stored_config(run), parent=run.parent).path == run.resolve()


@pytest.mark.parametrize("archive", RESUMABLE_ARCHIVES)
def test_stored_run_resumes_in_an_explicit_directory(archive, tmp_path):
    run, expected = unpack_run(archive, tmp_path)
    shutil.rmtree(run / "checkpoints" / "4")
    reported_steps = []
    config = load_stored_config(run, {"out": str(run)})
    train_run(config, lambda schedule, step, progress: reported_steps.append(step))
    assert reported_steps[0] == 2
    assert_same_outputs(gcart_jax.load(run), expected, 1e-3)


def test_other_images_do_not_resume_a_stored_run(tmp_path):
    run, _ = unpack_run("format2-classifier", tmp_path)
    next((tmp_path / "photos" / "train" / "cat").iterdir()).unlink()
    # Only the stored run may omit the depth of these 10-bit images.
    with pytest.raises(gcart_jax.GcartError, match=r"data\.bits"):
        train_run(load_stored_config(run), parent=tmp_path)


def test_format_2_weights_open_with_the_same_outputs(tmp_path):
    _, expected = unpack_run("format2-classifier", tmp_path)
    enhancer = gcart_jax.load_enhancer(tmp_path / "frontend.safetensors")
    actual = enhancer.enhance(expected["images"] / 4096)
    assert_allclose(actual, expected["weights_enhanced"], atol=1e-4)


def test_format_2_weights_have_incomplete_training_images(tmp_path):
    unpack_run("format2-classifier", tmp_path)
    enhancer = gcart_jax.load_enhancer(tmp_path / "frontend.safetensors")
    assert not enhancer.load_training_images().is_complete


def test_format_2_run_detects_train_test_overlap(tmp_path):
    run, _ = unpack_run("format2-classifier", tmp_path)
    with pytest.raises(gcart_jax.GcartError, match="12 of the 12"):
        gcart_jax.evaluate(gcart_jax.load(run), tmp_path / "photos" / "train", "clean")


def test_format_1_enhancer_recovers_its_training_images(tmp_path):
    run, _ = unpack_run("format1-cone-resumable", tmp_path)
    train_run(load_stored_config(run, {"out": str(run)}))  # This stores the photos' current path.
    (run / "training-images.npz").unlink()
    training_images = gcart_jax.load_enhancer(run).load_training_images()
    assert training_images.is_complete
    assert len(training_images.unsupervised)
