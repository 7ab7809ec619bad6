"""The predict command on image files."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import gcart_jax
from tests.helpers.datasets import make_tiny_splits
from tests.helpers.photos import save_image

IMAGES = make_tiny_splits()["test"][0][:3]


@pytest.fixture(scope="module")
def model(finished_run):
    return gcart_jax.load(finished_run)


@pytest.fixture
def image_directory(tmp_path):
    for index, image in enumerate(IMAGES):
        save_image(image, tmp_path / f"{index}.png")
    save_image(IMAGES[0].repeat(5, 0).repeat(5, 1), tmp_path / "upscaled.png")
    return tmp_path


@pytest.fixture
def probabilities(run_cli, model, image_directory):
    """The command's probabilities for each file in `image_directory`, in the model's order."""
    output = run_cli("predict", "--run", model.run.path, "--json", image_directory)
    rows = map(json.loads, output.splitlines())
    return [[row["probabilities"][name] for name in model.classes] for row in rows]


def test_json_probabilities_match_the_model(model, probabilities):
    assert_allclose(probabilities[:3], softmax(model.predict(IMAGES), axis=1), atol=1e-5)


def test_upscaled_image_keeps_its_class(probabilities):
    assert np.argmax(probabilities[3]) == np.argmax(probabilities[0])


def test_top_1_prints_class_and_probability(run_cli, model, image_directory, probabilities):
    line = run_cli("predict", "--run", model.run.path, "--top", 1, image_directory / "0.png")
    expected_class = model.classes[np.argmax(probabilities[0])]
    assert line.split("\t")[1] == f"{expected_class} {max(probabilities[0]):.1%}\n"


def test_undecodable_file_is_named(run_cli_expect_error, finished_run, image_directory):
    (image_directory / "0.png").write_text("not an image")
    assert "0.png" in run_cli_expect_error("predict", "--run", finished_run, image_directory)
