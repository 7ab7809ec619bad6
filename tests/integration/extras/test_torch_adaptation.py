"""`gcart adapt` from Transformers and torchvision, back to timm, and the PyTorch example."""

import copy
import runpy

import jax
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.errors import ModelError
from gcart_jax.export import timm_model
from tests.helpers.adaptation import list_adapt_arguments, write_named_resnet, write_photos
from tests.helpers.datasets import CLASSES, make_labeled_images
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.pretrained_files import compute_backbone_logits, open_backbone
from tests.helpers.timm_resnets import IMAGES

MEAN = (0.3, 0.4, 0.6)
STD = (0.2, 0.3, 0.5)


def to_tensor(images, mean=MEAN, std=STD):
    return torchvision.transforms.Normalize(mean, std)(torch.tensor(images).permute(0, 3, 1, 2))


def randomize_batch_norms(network):
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for tensor in (module.weight, module.bias, module.running_mean, module.running_var):
                tensor.data += 0.5 * torch.rand_like(tensor)
    return network.eval().requires_grad_(False)


def save_transformers_resnet(directory, layer_type):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        hidden_sizes=[64 if layer_type == "basic" else 256, 32, 32, 64],
        depths=[1, 2, 1, 1],
        layer_type=layer_type,
        id2label=dict(enumerate(CLASSES)),
    )
    network = randomize_batch_norms(transformers.ResNetForImageClassification(config))
    network.save_pretrained(directory)
    transformers.ConvNextImageProcessor(
        size={"shortest_edge": 16}, crop_pct=0.8, image_mean=MEAN, image_std=STD
    ).save_pretrained(directory)
    return network


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
def test_transformers_resnet_has_the_same_logits(tmp_path, layer_type):
    expected = save_transformers_resnet(tmp_path, layer_type)(to_tensor(IMAGES)).logits
    assert_allclose(compute_backbone_logits(tmp_path), expected, rtol=1e-3, atol=1e-3)
    pretrained = open_backbone(tmp_path)
    assert pretrained.preprocessing == ((16, 16), 0.8, None)
    assert pretrained.classes == list(CLASSES)


def test_torchvision_resnet_has_the_same_logits(tmp_path):
    resnet = torchvision.models.resnet
    network = randomize_batch_norms(resnet.ResNet(resnet.BasicBlock, [1] * 4, num_classes=3))
    safetensors.torch.save_model(network, tmp_path / "resnet.safetensors")
    expected = network(
        to_tensor(IMAGES, timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    )
    actual = compute_backbone_logits(tmp_path / "resnet.safetensors")
    assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


def test_adapted_transformers_resnet_exports_to_timm_and_onnx(tmp_path, run_cli, monkeypatch):
    save_transformers_resnet(tmp_path / "model", "bottleneck")
    run = tmp_path / "run"
    run_cli(*list_adapt_arguments(tmp_path / "model", write_photos(tmp_path / "day"), run))
    printed = run_cli("export", "--run", run, "--format", "timm", "--out", tmp_path / "timm")
    assert "logits match" in printed
    network = timm.create_model(f"local-dir:{tmp_path / 'timm'}", pretrained=True).eval()
    settings = timm.data.resolve_model_data_config(network)
    assert (tuple(settings["input_size"]), settings["crop_pct"]) == ((3, 16, 16), 0.8)
    images = IMAGES[:, :16, :16]
    actual = network(to_tensor(images, settings["mean"], settings["std"])).detach()
    model = gcart_jax.load(run)
    assert_allclose(actual, model.logits(images), rtol=1e-3, atol=1e-3)
    assert "ONNX Runtime matches" in run_cli("export", "--run", run, "--out", tmp_path / "a.onnx")

    build_state_dict = timm_model.build_timm_state_dict
    monkeypatch.setattr(
        timm_model,
        "build_timm_state_dict",
        lambda variables: build_state_dict(jax.tree.map(lambda array: 1.1 * array, variables)),
    )
    with pytest.raises(ModelError, match="logits differ"):
        timm_model.write_timm_model(model, tmp_path / "wrong")
    assert not (tmp_path / "wrong").exists()


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(REPOSITORY_ROOT / "examples" / "adapt_in_pytorch.py"))


def test_example_brings_night_features_closer_to_the_originals_by_day(example):
    torch.manual_seed(0)
    # An anti-aliased ResNet, which `gcart adapt` rejects.
    student = timm.create_model("resnetaa34d", layers=(1, 1, 1, 1), channels=(8, 8, 8, 16)).eval()
    original = copy.deepcopy(student)
    day = np.float32(make_labeled_images(16, 0)[0] / 255)
    night = to_tensor(gcart_jax.simulate_night(day, seed=1000))
    targets = original.forward_features(to_tensor(day))

    def compute_distance(network):
        return (1 - torch.cosine_similarity(network.forward_features(night), targets)).mean()

    batches = [torch.tensor(day).permute(0, 3, 1, 2)] * 30
    normalize = torchvision.transforms.Normalize(MEAN, STD)
    example["adapt_to_night"](student, student.conv1.parameters(), batches, 30, normalize, 0.1)
    assert compute_distance(student) < 0.8 * compute_distance(original)
    assert torch.equal(student.fc.weight, original.fc.weight)


def test_example_script_saves_adapted_weights(example, tmp_path):
    model = write_named_resnet(
        tmp_path / "model",
        num_classes=5,
        model_args={"layers": [1, 2, 1, 1], "channels": [64, 8, 8, 16]},
    )
    out = tmp_path / "new_directory" / "adapted.safetensors"
    example["main"](f"local-dir:{model}", str(write_photos(tmp_path / "day")), str(out), 2)
    adapted, original = map(safetensors.torch.load_file, (out, model / "model.safetensors"))
    assert not torch.equal(adapted["conv1.weight"], original["conv1.weight"])
    assert torch.equal(adapted["fc.weight"], original["fc.weight"])
