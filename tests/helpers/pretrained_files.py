"""Edited copies of the narrow timm ResNet, and its logits as a pretrained backbone."""

import json

import jax
import safetensors.numpy

from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.runs.pretrained import open_pretrained
from tests.helpers.timm_resnets import IMAGES, write_resnet


def write_edited_resnet(directory, edit_tensors=dict, description=None):
    """Write model.safetensors and, if given, config.json. Return the file and timm's logits."""
    file = directory / "model.safetensors"
    expected_logits = write_resnet("basic", file)
    safetensors.numpy.save_file(edit_tensors(safetensors.numpy.load_file(file)), file)
    if description:
        config_text = json.dumps({"architecture": "resnet18"} | description)
        (directory / "config.json").write_text(config_text)
    return file, expected_logits


def open_backbone(source, **settings):
    return open_pretrained(ResNetConfig(precision="float32", pretrained=str(source), **settings))


def compute_backbone_logits(source):
    pretrained = open_backbone(source)
    module = pretrained.config.build(len(pretrained.classes))
    return jax.jit(module.apply)(pretrained.variables, IMAGES)
