"""`gcart_jax.load`, and the model that it returns."""

import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from gcart_jax.errors import ConfigError, GcartError
from gcart_jax.ops.convolution import FOLDED_COLLECTION
from tests.helpers.datasets import CLASSES, make_tiny_splits
from tests.helpers.photos import save_image

PIXELS, LABELS = make_tiny_splits()["test"]


@pytest.fixture(scope="module")
def model(finished_run):
    return gcart_jax.load(finished_run)


def test_trained_model_predicts_the_test_labels(model):
    assert model.classes == list(CLASSES)
    assert_array_equal(model.predict(PIXELS).argmax(-1), LABELS)


@pytest.mark.parametrize(
    ("subdirectory", "step"), [("", 9), ("checkpoints", 9), ("checkpoints/6", 6)]
)
def test_moved_run_loads_by_relative_path(finished_run, run_copy, monkeypatch, subdirectory, step):
    monkeypatch.chdir(run_copy.parent)
    expected = gcart_jax.load(finished_run, step).predict(PIXELS)
    assert_array_equal(gcart_jax.load(f"{run_copy.name}/{subdirectory}").predict(PIXELS), expected)


def test_run_loads_without_its_dataset(model, run_copy):
    record = json.loads((run_copy / "run.json").read_text())
    record["config"]["data"]["source"] = str(run_copy / "deleted")
    (run_copy / "run.json").write_text(json.dumps(record))
    assert_array_equal(gcart_jax.load(run_copy).predict(PIXELS), model.predict(PIXELS))


for_each_dtype = pytest.mark.parametrize(
    "images",
    [PIXELS, PIXELS.astype(np.uint16) * 257, PIXELS / 255, (PIXELS / 255).astype(np.float32)],
    ids=lambda images: images.dtype.name,
)


@for_each_dtype
def test_predict_is_independent_of_dtype(model, images):
    assert_allclose(model.predict(images), model.predict(PIXELS), atol=1e-4)


@for_each_dtype
def test_enhance_preserves_dtype_and_is_independent_of_it(model, images):
    enhanced = model.enhance(images)
    assert (enhanced.shape, enhanced.dtype) == (images.shape, images.dtype)
    white_level = np.iinfo(images.dtype).max if images.dtype.kind == "u" else 1
    assert_allclose(enhanced / white_level, model.enhance(PIXELS / 255), atol=0.51 / 255)
    assert not np.array_equal(enhanced, images)


def test_enhance_clips_only_integer_images(model):
    variables = {"params": {"frontend": dict(model.variables["params"]["frontend"])}}
    hypernetwork = variables["params"]["frontend"]["hypernetwork"]
    output_layer = {"kernel": np.zeros((32, 3), np.float32), "bias": np.float32([-9, -5, -5])}
    variables["params"]["frontend"]["hypernetwork"] = hypernetwork | {"output": output_layer}
    overshooting = replace(model, variables=variables)
    assert (overshooting.enhance(np.full((1, 1, 3), 0.5)) > 2).all()
    assert (overshooting.enhance(np.full((1, 1, 3), 128, np.uint8)) == 255).all()


def test_predict_is_independent_of_batch_size(model, monkeypatch):
    expected = model.predict(PIXELS)
    monkeypatch.setattr(type(model), "batch_size", 4)
    assert_allclose(model.predict(PIXELS), expected, atol=1e-4)


def test_predict_on_one_image_has_no_batch_axis(model):
    assert_allclose(model.predict(PIXELS[2]), model.predict(PIXELS)[2], atol=1e-4, strict=True)


def test_predict_accepts_an_empty_batch(model):
    assert model.predict(PIXELS[:0]).shape == (0, 3)


def test_enhance_accepts_one_image_of_another_size(model):
    assert model.enhance(np.zeros((37, 53, 3), np.uint8)).shape == (37, 53, 3)


@pytest.mark.parametrize(
    ("images", "pattern"),
    [
        (PIXELS.transpose(0, 3, 1, 2), "height, width, 3"),
        (PIXELS[0, :, :, 0], "height, width, 3"),
        (PIXELS.astype(np.int64), "got int64"),
        (PIXELS.astype(np.float32), r"in \[0, 1\]"),
        (np.full((2, 2, 3), np.nan), "nan"),
    ],
)
def test_invalid_arrays_are_rejected(model, images, pattern):
    for method in (model.predict, model.enhance):
        with pytest.raises(ConfigError, match=pattern):
            method(images)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_predict_resizes_arrays_like_files(model, tmp_path, dtype):
    large = np.pad(PIXELS.repeat(3, 1).repeat(3, 2), ((0, 0), (0, 0), (9, 9), (0, 0)), "edge")
    from_files = [model.predict(save_image(image, tmp_path / "a.png")) for image in large]
    images = (large * {np.uint8: 1, np.uint16: 257.0, np.float32: 1 / 255}[dtype]).astype(dtype)
    assert_allclose(model.predict(images), from_files, atol=0.05)
    assert_allclose(model.predict(images), model.predict(PIXELS), atol=0.5)


def test_load_rejects_a_newer_format_version(run_copy):
    (run_copy / "run.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(GcartError, match=r"version\W+3"):
        gcart_jax.load(run_copy)


def test_eval_distinguishes_a_non_run_directory_from_a_missing_one(run_cli_expect_error, tmp_path):
    path = tmp_path / "run"
    missing_message = run_cli_expect_error("eval", "--run", path)
    path.mkdir()
    non_run_message = run_cli_expect_error("eval", "--run", path)
    assert str(path) in missing_message
    assert str(path) in non_run_message
    assert missing_message != non_run_message


@pytest.mark.parametrize("source", ["arrays", "directory"])
def test_evaluate_accepts_a_model(model, tiny_config, source):
    data = (PIXELS, LABELS) if source == "arrays" else tiny_config.with_name("images")
    result = gcart_jax.evaluate(model, data, "paper")
    assert (result["count"], result["clean"], result["classes"]) == (9, 100, model.classes)


def test_inference_variables_can_first_be_read_under_jit(finished_run):
    model = gcart_jax.load(finished_run)
    images = np.random.default_rng(0).random((2, *model.run.data.image_size, 3), np.float32)

    @jax.jit
    def compute_logits(images):
        return model.classifier.apply(model.inference_variables, images)[0]

    actual = compute_logits(images)
    assert jax.tree.leaves(model.inference_variables[FOLDED_COLLECTION])
    assert_allclose(model.logits(images), actual, atol=1e-5)
    assert FOLDED_COLLECTION not in model.variables
