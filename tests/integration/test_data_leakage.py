"""The train/test overlap check, through each way of scoring and each kind of weights."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import gcart_jax
from gcart_jax.cli.main import main
from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.methods import list_built_in_weights
from gcart_jax.config.registry import MODELS
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.datasets.overlap import find_overlap
from gcart_jax.datasets.sources import load_training_split
from gcart_jax.enhancement.datasets.crops import CropDataset
from gcart_jax.errors import OverlapError
from tests.helpers.datasets import make_labeled_images, make_tiny_splits, write_class_directories
from tests.helpers.photos import save_image

SPLITS = make_tiny_splits()


OVERLAP_MESSAGE = "are also training images"


def write_test_set_with_copies(root, copy_count, new_count):
    """The copies are the first training images, saved in another format."""
    write_class_directories(
        root, {"train": SPLITS["train"], "test": make_labeled_images(new_count, 5, (8, 12))}
    )
    for index in range(copy_count):
        save_image(SPLITS["train"][0][index], root / "test" / "bird" / f"copy{index}.bmp")
    return root


def write_noise_pairs(root, seed):
    for index, image in enumerate(make_labeled_images(3, seed, (24, 32))[0]):
        save_image(image // 4, root / "low" / f"{index}.png")
        save_image(image, root / "high" / f"{index}.png")
    return root


@pytest.fixture(scope="module")
def training_directory(tmp_path_factory):
    return (
        write_class_directories(tmp_path_factory.mktemp("training"), {"all": SPLITS["train"]})
        / "all"
    )


@pytest.fixture(scope="module")
def resized_run(tiny_config, tmp_path_factory):
    """It has `finished_run`'s input size, and so its compiled functions, but other pixels."""
    out = tmp_path_factory.mktemp("resized") / "run"
    gcart_jax.train(tiny_config, overrides={"data.size": [8, 12], "data.crop": 0.8, "out": out})
    return out


def test_small_overlap_is_excluded_printed_and_saved(run_cli, finished_run, tmp_path):
    source = write_test_set_with_copies(tmp_path / "data", 2, 39)
    output = run_cli(
        "eval", "--run", finished_run, "--data.source", source, "--out", tmp_path / "r"
    )
    result = json.loads((tmp_path / "r").read_text())
    assert (result["count"], result["repeats"]) == (39, 2)
    assert re.search(r"(?i)(repeats|overlap)\D*2 ", output)


def test_large_overlap_is_rejected_before_training(run_cli_expect_error, tiny_config, tmp_path):
    source = write_test_set_with_copies(tmp_path / "data", 3, 9)
    flags = ["--data.source", source, "--out", tmp_path / "run"]
    assert "3 of the 12 test images" in run_cli_expect_error(
        "train", "--config", tiny_config, *flags
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("flags", [[], ["--crop", 0.95], ["--size", 18], ["--no_labels"]])
def test_compare_finds_a_runs_images_at_any_size(
    run_cli_expect_error, resized_run, training_directory, flags
):
    command = ["compare", "--model", resized_run, "--data.source", training_directory]
    assert "22 of the 22" in run_cli_expect_error(*command, "--methods", "he", *flags)


def test_compare_finds_a_methods_images_before_another_model(
    run_cli_expect_error, resized_run, training_directory, monkeypatch
):
    model = (lambda images: images.mean((1, 2)), (24, 24), None)
    monkeypatch.setitem(MODELS, "channel_means", model)
    command = ["compare", "--model", "channel_means", "--data.source", training_directory]
    message = run_cli_expect_error(*command, "--methods", resized_run)
    assert re.search(r"images of run\b.*--methods", message)


def test_evaluate_finds_arrays_before_and_after_resizing(resized_run, training_directory):
    model = gcart_jax.load(resized_run)
    pixels, labels = SPLITS["train"]
    resized = load_evaluation_split(DataConfig(str(training_directory), size=(8, 12), crop=0.8))
    for predict, data in [
        (model, (pixels / 255, labels)),
        (model.predict, (resized.pixels, resized.labels)),
    ]:
        with pytest.raises(OverlapError, match=OVERLAP_MESSAGE):
            gcart_jax.evaluate(predict, data, "clean")


def test_load_dataset_keeps_the_identity_of_resized_arrays(resized_run, training_directory):
    images, labels, _ = gcart_jax.load_dataset(training_directory, size=(15, 17))
    with pytest.raises(OverlapError, match=OVERLAP_MESSAGE):
        gcart_jax.evaluate(gcart_jax.load(resized_run), (images, labels), "clean")
    original_hashes = load_evaluation_split(DataConfig(str(training_directory))).hashes
    assert find_overlap(original_hashes, CropDataset(images, PhotosConfig(), 0).hashes).all()


@pytest.mark.parametrize("flag", ["--backbone.pretrained", "--transfer.frontend"])
def test_run_inherits_its_ancestors_images(
    run_cli_expect_error, resized_run, tiny_config, tmp_path, flag
):
    swapped = write_class_directories(
        tmp_path / "data", {"train": SPLITS["test"], "test": SPLITS["train"]}
    )
    flags = [flag, resized_run, "--data.source", swapped, "--out", tmp_path / "run"]
    assert "22 of the 22" in run_cli_expect_error("train", "--config", tiny_config, *flags)


def train_paired_enhancer(keys):
    overrides = {"task": "enhance", "train.objective": "paired", "train.batch_size": 2}
    overrides |= {"train.epochs": 1, "train.warmup_epochs": 0}
    overrides |= {"data.size": [16, 16], "data.crops": 2}
    gcart_jax.train("gcart", overrides=overrides | keys)


@pytest.fixture(scope="module")
def pair_sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("pairs")
    return [write_noise_pairs(root / f"pairs{seed}", seed) for seed in range(3)]


@pytest.fixture(scope="module")
def descendant(pair_sources):
    """A run on the second source and its weights file. It starts from weights of the first."""
    ancestor = None
    for source in pair_sources[:2]:
        run = source.with_suffix(".run")
        weights = source.with_suffix(".safetensors")
        train_paired_enhancer({"transfer.frontend": ancestor, "data.source": source, "out": run})
        assert main(["export", "--run", str(run), "--out", str(weights)]) == 0
        ancestor = weights
    return {"--run": run, "--method": weights}


def test_training_rejects_test_pairs_of_an_exported_ancestor(descendant, pair_sources, tmp_path):
    keys = {"data.source": pair_sources[2], "data.test_source": pair_sources[0]}
    keys |= {"transfer.frontend": descendant["--method"], "out": tmp_path / "run"}
    with pytest.raises(OverlapError, match=r"3 of the 3 pairs.*transfer\.frontend"):
        train_paired_enhancer(keys)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("flag", ["--run", "--method"])
@pytest.mark.parametrize("source_index", [0, 1])
def test_eval_rejects_the_pairs_of_every_ancestor(
    run_cli_expect_error, descendant, pair_sources, flag, source_index
):
    command = ["eval", flag, descendant[flag], "--data.source", pair_sources[source_index]]
    assert "3 of the 3 pairs" in run_cli_expect_error(*command)


def test_eval_reports_no_overlap_for_new_pairs(run_cli, descendant, pair_sources, tmp_path):
    flags = ["--data.source", pair_sources[2], "--out", tmp_path / "result"]
    run_cli("eval", "--method", descendant["--method"], *flags)
    assert json.loads((tmp_path / "result").read_text())["repeats"] == 0


@pytest.mark.parametrize("name", [*list_built_in_weights(), *list_built_in_runs()])
def test_built_in_weights_list_their_training_images(name):
    training_images = gcart_jax.load_enhancer(name).load_training_images()
    assert training_images.is_complete
    assert len(training_images.hashes) >= 49


@pytest.mark.parametrize("hashes_file", ["current", "resized", "missing"])
@pytest.mark.parametrize("has_source", [True, False])
def test_stored_run_finds_its_images_or_reports_null(
    resized_run, tmp_path, hashes_file, has_source
):
    path = shutil.copytree(resized_run, tmp_path / "run")
    run = gcart_jax.load(path).run
    if hashes_file == "resized":
        np.savez(
            path / "training-images.npz", hashes=load_training_split(run.config.data).hashes[:, 1]
        )
    elif hashes_file == "missing":
        (path / "training-images.npz").unlink()
    if not has_source:
        data = replace(run.config.data, source=str(tmp_path / "deleted"))
        run = replace(run, config=replace(run.config, data=data))
    original = load_evaluation_split(
        DataConfig(gcart_jax.load(path).run.config.data.source), "train"
    )
    if has_source or hashes_file == "current":
        with pytest.raises(OverlapError, match="22 of the 22"):
            original.remove_overlap(run.load_training_images())
    else:
        assert original.remove_overlap(run.load_training_images())[1] is None
