"""Training, prediction and export with 16-bit images."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import gcart_jax
from gcart_jax.errors import DatasetError
from tests.helpers.dataset_formats import write_16_bit_dataset
from tests.helpers.datasets import CLASSES, make_tiny_splits
from tests.helpers.photos import save_16_bit_image

SPLITS = make_tiny_splits()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_16_bit_dataset(tmp_path_factory.mktemp("10_bits"), 1023 / 255)


@pytest.fixture(scope="module")
def model(source, tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    overrides = {"data.source": source, "data.bits": 10, "out": out}
    return gcart_jax.train(tiny_config, overrides=overrides)


@pytest.mark.parametrize(("bits", "message"), [(None, "ambiguous"), (8, "white is 255")])
def test_training_rejects_a_missing_or_too_small_depth(
    tiny_config, source, tmp_path, bits, message
):
    overrides = {"data.source": source, "data.bits": bits, "out": tmp_path / "run"}
    with pytest.raises(DatasetError, match=message):
        gcart_jax.train(tiny_config, overrides=overrides)
    assert not (tmp_path / "run").exists()


def test_stated_depth_trains_like_full_range_data(model, finished_run):
    pixels, _ = SPLITS["test"]
    assert_allclose(model.predict(pixels), gcart_jax.load(finished_run).predict(pixels), atol=0.5)


def test_prediction_applies_the_depth_to_a_file(model, source):
    pixels, _ = SPLITS["test"]
    assert_allclose(
        model.predict(source / "test/bird/0000.png"), model.predict(pixels[0]), atol=0.05
    )


def test_evaluation_applies_the_depth(model, source):
    assert gcart_jax.evaluate(model, source, "clean")["clean"] == 100


def test_prediction_rejects_one_value_above_white(model):
    image = np.full((8, 12, 3), 300, np.uint16)
    image[0, 0] = 1024
    with pytest.raises(DatasetError, match=r"data\.bits is 10"):
        model.predict(image)


def test_run_and_its_weights_file_apply_the_depth_as_a_method(run_cli, model, source, tmp_path):
    file = source / "test/bird/0000.png"
    weights = tmp_path / "a.safetensors"
    run_cli("export", "--run", model.run.path, "--out", weights)
    for method in (model.run.path, weights):
        assert_array_equal(gcart_jax.enhance(file, method), model.enhance(file))


def test_predict_uses_the_low_bits_of_a_dark_file(run_cli, finished_run, tmp_path):
    model = gcart_jax.load(finished_run)
    image = SPLITS["test"][0][0].astype(np.uint16)
    output = run_cli(
        "predict", "--run", finished_run, "--json", save_16_bit_image(image, tmp_path / "a.png")
    )
    probabilities = [json.loads(output)["probabilities"][name] for name in CLASSES]
    assert_allclose(np.log(probabilities), np.log(softmax(model.predict(image))), atol=1e-4)
    assert abs(model.predict(image) - model.predict(image * 0)).max() > 1e-3
