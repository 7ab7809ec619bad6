"""Dataset layouts and errors, through the commands and the API."""

import shutil

import numpy as np
import pytest

import gcart_jax
from gcart_jax.errors import DatasetError
from tests.helpers import datasets
from tests.helpers.dataset_formats import write_shard
from tests.helpers.datasets import (
    make_labeled_images,
    make_tiny_splits,
    write_class_directories,
    write_parquet,
)
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    save_image,
    write_pairs,
)

SPLITS = make_tiny_splits()


def test_invalid_dataset_gives_one_error_line_and_no_run(run_cli_expect_error, tmp_path):
    source = write_class_directories(tmp_path / "data", SPLITS)
    datasets.corrupt_file(source / "test/cat/0004.png", "cut")
    flags = ["--data.source", source, "--out", tmp_path / "run"]
    assert "test/cat/0004.png" in run_cli_expect_error("train", "--config", "demo", *flags)
    assert not (tmp_path / "run").exists()


def test_competition_layout_trains_on_its_labels(run_cli, tiny_config, tmp_path):
    pixels, labels = make_labeled_images(25, 0, (8, 12))
    rows = ["id,label"]
    for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        save_image(image, tmp_path / f"train_images/{index}.png")
        rows.append(f"{index},kind {label}")
    (tmp_path / "train.csv").write_text("\n".join(rows))
    save_image(pixels[0] // 2, tmp_path / "test_images" / "0.png")
    save_image(pixels[1] // 2, tmp_path / "train_images" / "unlisted.png")
    (tmp_path / "sample_submission.csv").write_text("id,label\n0,kind 0")
    flags = ["--data.source", tmp_path, "--data.holdout", 3, "--out", tmp_path / "run"]
    output = run_cli("train", "--config", tiny_config, *flags)
    assert "3 classes: kind 0, kind 1, kind 2" in output
    assert output.count("Unlabeled images: 1,") == 1


@pytest.mark.parametrize("layout", ["parquet", "unclassified files"])
def test_validation_is_scored_when_the_test_set_has_no_labels(
    run_cli, finished_run, tmp_path, layout
):
    if layout == "parquet":
        write_parquet(tmp_path, {"validation": SPLITS["test"]})
        write_shard(tmp_path / "test.parquet", "train", [-1] * 22)
    else:
        save_image(
            make_dark_photo(),
            write_class_directories(tmp_path, {"val": SPLITS["test"]}) / "test" / "a.png",
        )
    output = run_cli(
        "eval", "--run", finished_run, "--data.source", tmp_path, "--out", tmp_path / "r"
    )
    assert "9 validation images" in output
    assert "test split has no labels" in output


def test_streamed_run_equals_the_in_memory_run_also_after_resuming(
    run_cli, finished_run, tiny_config, tmp_path
):
    command = ["train", "--config", tiny_config, "--out", tmp_path, "--data.memory_gib", 0]
    assert "streamed" in run_cli(*command)
    assert gcart_jax.load(tmp_path).digest == gcart_jax.load(finished_run).digest
    shutil.rmtree(tmp_path / "checkpoints" / "9")
    assert "from step 6" in run_cli(*command)
    assert gcart_jax.load(tmp_path).digest == gcart_jax.load(finished_run).digest


def write_numbered_classes(root, numbers, pattern="{}"):
    for number in numbers:
        save_image(np.full((4, 4, 3), number, np.uint8), root / pattern.format(number) / "a.png")
    return root


def score_pixel_reader(source, **options):
    """Return the clean accuracy of a function that predicts an image's first pixel value."""

    def predict(images):
        return np.eye(12)[np.rint(255 * np.asarray(images)[:, 0, 0, 0]).astype(int)]

    return gcart_jax.evaluate(predict, source, "clean", **options)["clean"]


def test_unpadded_class_numbers_require_an_explicit_order(tmp_path):
    source = write_numbered_classes(tmp_path, range(12))
    with pytest.raises(DatasetError, match="Ambiguous class order"):
        score_pixel_reader(source)
    assert score_pixel_reader(source, classes=range(12)) == 100


@pytest.mark.parametrize(("numbers", "pattern"), [(range(12), "{:02}"), ([2, 7, 10], "{}")])
def test_unambiguous_class_numbers_select_their_outputs(tmp_path, numbers, pattern):
    assert score_pixel_reader(write_numbered_classes(tmp_path, numbers, pattern)) == 100


def test_eval_prints_the_roles_of_pairs(run_cli, tmp_path):
    output = run_cli("eval", "--method", "baseline", "--data.source", write_pairs(tmp_path))
    assert f"the references in {tmp_path / 'high'}" in output


def test_eval_rejects_a_reference_of_another_scene(run_cli_expect_error, tmp_path):
    save_image(convert_to_uint8(make_scene(seed=7)), write_pairs(tmp_path) / "high" / "0.png")
    message = run_cli_expect_error("eval", "--method", "baseline", "--data.source", tmp_path)
    assert "1 of 3 pairs show different scenes" in message
