"""Pretrained backbones against timm's stored logits."""

import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers.pretrained_files import compute_backbone_logits, write_edited_resnet
from tests.helpers.timm_resnets import TIMM_OUTPUTS_PATH, write_resnet


@pytest.mark.parametrize("block", ["basic", "bottleneck"])
def test_logits_match_timm(block, tmp_path):
    expected = write_resnet(block, tmp_path / "model.safetensors")
    assert_allclose(compute_backbone_logits(tmp_path / "model.safetensors"), expected, atol=1e-4)


@pytest.mark.skipif("GCART_TEST_HUB" not in os.environ, reason="It downloads 150 MB.")
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_hub_logits_match_timm(name):
    with np.load(TIMM_OUTPUTS_PATH) as stored:
        assert_allclose(compute_backbone_logits(f"timm/{name}"), stored[name], atol=1e-3)


@pytest.mark.parametrize(
    ("pattern", "replacement"), [("^", "module."), ("^", "_orig_mod.model."), ("^fc", "fc.1")]
)
def test_wrapper_prefix_or_dropout_head_keeps_logits(tmp_path, pattern, replacement):
    def rename_tensors(tensors):
        return {re.sub(pattern, replacement, name): tensor for name, tensor in tensors.items()}

    file, expected = write_edited_resnet(tmp_path, rename_tensors)
    assert_allclose(compute_backbone_logits(file), expected, atol=1e-4)
