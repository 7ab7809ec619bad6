"""Training with a pretrained backbone."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.errors import OutputConflictError
from tests.helpers.pretrained_files import write_edited_resnet
from tests.helpers.timm_resnets import IMAGES


def compare_leaves(actual, expected):
    return set(jax.tree.leaves(jax.tree.map(np.array_equal, actual, expected)))


def split_backbone(model):
    """Return the backbone's variables without its head, and the head's parameters."""
    variables = jax.device_get(model.variables)
    head = variables["params"]["backbone"].pop("head")
    return {collection: tree["backbone"] for collection, tree in variables.items()}, head


@pytest.mark.parametrize("learns", ["nothing", "head", "all"])
def test_only_trainable_groups_change(learns, finished_run, tiny_config, tmp_path):
    overrides = {"backbone.pretrained": finished_run, "backbone.learns": learns, "out": tmp_path}
    model = gcart_jax.train(tiny_config, overrides=overrides | {"train.batch_size": 22})
    body, head = split_backbone(model)
    source_body, source_head = split_backbone(gcart_jax.load(finished_run))
    assert compare_leaves(body, source_body) == {learns != "all"}
    assert compare_leaves(head, source_head) == {learns == "nothing"}
    assert np.any(model.variables["params"]["frontend"]["hypernetwork"]["output"]["kernel"])


@pytest.fixture(scope="module")
def train_from_file(tiny_config):
    def train(directory):
        overrides = {
            "backbone.pretrained": directory / "model.safetensors",
            "data.size": [16, 16],
            "train.epochs": 1,
            "out": directory / "run",
        }
        return gcart_jax.train(tiny_config, "pretrained", overrides=overrides)

    return train


@pytest.fixture(scope="module")
def transfer_directory(train_from_file, tmp_path_factory):
    """A directory with a run. Each test rewrites or deletes the weights file beside it."""
    directory = tmp_path_factory.mktemp("transfer")
    write_edited_resnet(directory)
    train_from_file(directory)
    return directory


def test_changed_weights_prevent_resuming(train_from_file, transfer_directory):
    write_edited_resnet(
        transfer_directory, lambda tensors: tensors | {"bn1.bias": tensors["bn1.bias"] + 1}
    )
    with pytest.raises(OutputConflictError, match="initial weights"):
        train_from_file(transfer_directory)


def test_run_opens_without_its_pretrained_file(transfer_directory):
    (transfer_directory / "model.safetensors").unlink()
    assert gcart_jax.load(transfer_directory / "run").predict(IMAGES).shape == (2, 3)


@pytest.fixture(scope="module")
def frozen_model(tiny_config, tmp_path_factory):
    """A model with a frozen timm head, and timm's logits for `IMAGES`."""
    directory = tmp_path_factory.mktemp("frozen")
    description = {
        "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3, "crop_pct": 0.5},
        "label_names": ["dog", "fox", "cat", "bird", "owl"],
    }
    _, timm_logits = write_edited_resnet(directory, description=description)
    overrides = {
        "backbone.pretrained": directory,
        "backbone.learns": "nothing",
        "data.size": [45, 64],
        "train.epochs": 1,
        "train.batch_size": 22,
        "out": directory / "run",
    }
    return gcart_jax.train("baseline", tiny_config, overrides=overrides), timm_logits


def test_frozen_head_uses_its_normalization_and_label_names(frozen_model):
    model, timm_logits = frozen_model
    images = np.float32(0.5 + 0.5 * (IMAGES - ResNetConfig.mean) / ResNetConfig.std)
    assert_allclose(model.logits(images), timm_logits[:, [3, 2, 0]], atol=1e-3)


def test_frozen_head_uses_its_center_crop(frozen_model):
    model, _ = frozen_model
    bordered = np.pad(np.full((50, 70, 3), 0.5), ((20, 20), (29, 29), (0, 0)))
    assert_allclose(model.predict(bordered), model.predict(np.full((45, 64, 3), 0.5)), atol=1e-3)
