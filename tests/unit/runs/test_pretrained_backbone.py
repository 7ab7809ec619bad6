"""Validation of a pretrained backbone's files."""

import numpy as np
import pytest

from gcart_jax.errors import GcartError, ModelError
from tests.helpers.pretrained_files import open_backbone, write_edited_resnet


def drop_tensors(prefix):
    return lambda tensors: {name: tensors[name] for name in tensors if not name.startswith(prefix)}


def shrink_stem(tensors):
    return tensors | {"conv1.weight": tensors["conv1.weight"][..., :3, :3].copy()}


def add_second_head(tensors):
    return tensors | {"fc.0.bias": tensors["fc.bias"], "fc.2.bias": tensors["fc.bias"]}


def add_squeeze_excitation(tensors):
    return tensors | {"layer1.0.se.fc1.bias": np.zeros(3)}


def test_file_without_head_loads(tmp_path):
    file, _ = write_edited_resnet(tmp_path, drop_tensors("fc"))
    assert open_backbone(file).config.blocks == (1, 2, 1, 1)


@pytest.mark.parametrize(
    ("edit_tensors", "pattern"),
    [
        (shrink_stem, r"conv1.weight.*\(\d+, 3, 3, 3\)"),
        (drop_tensors("layer2.0.bn2.bias"), "layer2.0.bn2.bias"),
        (add_second_head, "fc.0.bias"),
        (add_squeeze_excitation, "layer1.0.se.fc1.bias"),
    ],
)
def test_tensor_mismatch_names_the_layer(tmp_path, edit_tensors, pattern):
    file, _ = write_edited_resnet(tmp_path, edit_tensors)
    with pytest.raises(GcartError, match=pattern) as error:
        open_backbone(file)
    assert "save_model" not in str(error.value)


@pytest.mark.parametrize(
    ("description", "pattern"),
    [
        ({"architecture": "resnetaa50"}, "resnetaa50"),
        ({"global_pool": "max"}, "global_pool"),
        ({"model_args": {"act_layer": "gelu"}}, "act_layer"),
    ],
)
def test_unsupported_architecture_is_rejected(tmp_path, description, pattern):
    file, _ = write_edited_resnet(tmp_path, description=description)
    with pytest.raises(GcartError, match=pattern):
        open_backbone(file)


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(ModelError, match=r"backbone\.pretrained .*absent\.safetensors"):
        open_backbone(tmp_path / "absent.safetensors")
