"""timm and Transformers models as `--model` and as a teacher."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import onnxruntime
import pytest
import timm
import torch
import transformers
from numpy.testing import assert_allclose
from PIL import Image

import gcart_jax
from gcart_jax.cli.main import main
from gcart_jax.compare.adapters.loader import open_model
from gcart_jax.compare.adapters.resizing import build_resize
from gcart_jax.config.requests import ModelSpec
from gcart_jax.errors import GcartError, ModelError
from tests.helpers.color_classifier import COLOR_NAMES, run_comparison, write_color_dataset
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.photos import convert_to_uint8, make_dark_photo, make_scene

IMAGES = np.float32(
    np.stack([make_dark_photo(32, 32), convert_to_uint8(make_scene(32, 32), 9)]) / 255
)
MEAN = (0.3, 0.4, 0.6)
STD = (0.2, 0.3, 0.5)


def normalize_images(images):
    """Convert an NHWC tensor in [0, 1] to the networks' NCHW input."""
    mean, std = torch.tensor([MEAN, STD]).reshape(2, 3, 1, 1)
    return (images.permute(0, 3, 1, 2) - mean) / std


def save_timm_model(directory):
    # An anti-aliased ResNet, which has no JAX implementation in this package.
    model_args = {"layers": (1, 1, 1, 1), "channels": (8, 16, 16, 32)}
    network = timm.create_model(
        "resnetaa34d", num_classes=3, pretrained_cfg={}, **model_args
    ).eval()
    network.pretrained_cfg |= {"mean": MEAN, "std": STD, "input_size": (3, 32, 32), "crop_pct": 1}
    labels = {"label_names": COLOR_NAMES}
    timm.models.save_for_hf(
        network, directory, labels, model_args=model_args, safe_serialization=True
    )
    return lambda images: network(normalize_images(images))


def save_transformers_model(directory):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    config = transformers.ViTConfig(
        **sizes, id2label=dict(enumerate(COLOR_NAMES)), initializer_range=0.3
    )
    network = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size=32, image_mean=MEAN, image_std=STD)
    network.save_pretrained(directory)
    processor.save_pretrained(directory)
    # The reference function is valid only if it normalizes as the processor does.
    processed = processor([Image.fromarray(make_dark_photo(32, 32))], return_tensors="pt")[
        "pixel_values"
    ]
    assert_allclose(processed, normalize_images(torch.tensor(IMAGES[:1])), atol=1e-5)
    return lambda images: network(normalize_images(images)).logits


@pytest.fixture(scope="module", params=["timm", "transformers"])
def saved_model(request, tmp_path_factory):
    """A randomly initialized classifier's directory, and its logits as a function of images."""
    torch.manual_seed(0)
    directory = tmp_path_factory.mktemp(request.param)
    save_model = save_timm_model if request.param == "timm" else save_transformers_model
    return SimpleNamespace(
        library=request.param, directory=directory, compute_logits=save_model(directory)
    )


@pytest.fixture(scope="module")
def opened_model(saved_model):
    return open_model(ModelSpec(str(saved_model.directory)))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_color_dataset(tmp_path_factory.mktemp("colors"), 3)


def test_logits_match_pytorch(saved_model, opened_model):
    expected = saved_model.compute_logits(torch.tensor(IMAGES)).detach()
    assert_allclose(opened_model.compute_scores(IMAGES), expected, atol=1e-4)


def test_class_names_are_read(opened_model):
    assert [names[0] for names in opened_model.classes] == COLOR_NAMES


def test_gradients_match_pytorch(saved_model, opened_model):
    tensor = torch.tensor(IMAGES, requires_grad=True)
    saved_model.compute_logits(tensor).square().sum().backward()
    expected = tensor.grad.numpy()

    def compute_loss(images):
        # The second forward pass runs between the first one and its backward pass.
        return sum(
            jax.numpy.square(
                opened_model.differentiable_forward(opened_model.preprocessing(batch))
            ).sum()
            for batch in (images[:1], images[1:])
        )

    actual = jax.jit(jax.grad(compute_loss))(IMAGES)
    assert_allclose(actual, expected, atol=1e-3 * abs(expected).max())


def test_compare_scores_a_model_directory(saved_model, source):
    result = run_comparison(source, model=saved_model.directory, methods=["baseline"])
    assert "No front-end is recommended" in result["verdict"]


@pytest.fixture(scope="module")
def joined_model(saved_model, source, tmp_path_factory):
    """A guard that was trained with the saved model as its teacher, and their joint export."""
    directory = tmp_path_factory.mktemp("joined")
    run = directory / "run"
    overrides = {"data.size": [32, 32], "data.crops": 4, "train.epochs": 1, "train.batch_size": 4}
    overrides |= {"teacher.model": saved_model.directory, "data.source": source, "out": run}
    enhancer = gcart_jax.train("guard", overrides=overrides)
    path = directory / "joined.onnx"
    command = ["export", "--method", run, "--model", saved_model.directory, "--out", path]
    assert main(list(map(str, command))) == 0
    return SimpleNamespace(enhancer=enhancer, path=path)


def test_joined_model_matches_pytorch_on_enhanced_images(saved_model, joined_model):
    enhanced = torch.tensor(joined_model.enhancer.enhance(IMAGES))
    (logits,) = onnxruntime.InferenceSession(joined_model.path).run(None, {"images": IMAGES})
    assert_allclose(logits, saved_model.compute_logits(enhanced).detach(), atol=2e-3)


def test_joined_model_contains_no_pytorch_source_paths(joined_model):
    assert str(Path(torch.__file__).parent).encode() not in joined_model.path.read_bytes()


def test_joined_model_keeps_the_resizing_of_its_library(saved_model, opened_model, joined_model):
    preprocessing = open_model(ModelSpec(str(joined_model.path))).preprocessing
    assert build_resize(preprocessing) == build_resize(opened_model.preprocessing)
    assert preprocessing.resize == saved_model.library


@pytest.fixture
def custom_code_directory(tmp_path):
    """A model directory without weights, whose code would create the file `executed`."""
    classes = {"AutoConfig": "custom.Config", "AutoModelForImageClassification": "custom.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'executed')!r}, 'w')")
    return tmp_path


def test_model_without_safetensors_is_rejected(custom_code_directory):
    with pytest.raises(ModelError, match="no safetensors"):
        open_model(ModelSpec(str(custom_code_directory)))
    assert not (custom_code_directory / "executed").exists()


def test_custom_model_code_is_not_executed(custom_code_directory):
    (custom_code_directory / "model.safetensors").touch()
    with pytest.raises(GcartError, match="Cannot load"):
        open_model(ModelSpec(str(custom_code_directory)))
    assert not (custom_code_directory / "executed").exists()


def assert_preprocessing_matches(directory, preprocess, **flags):
    """Assert that photos of several shapes become the tensor that `preprocess` gives."""
    preprocessing = open_model(ModelSpec(str(directory), **flags)).preprocessing
    resize = build_resize(preprocessing)
    for shape in [(40, 90), (77, 41)]:
        pixels = convert_to_uint8(make_scene(*shape), 9)
        expected = np.asarray(preprocess(Image.fromarray(pixels)))
        assert_allclose(preprocessing(resize(pixels)[None] / 255)[0], expected, atol=1e-4)
        resized_uint16 = resize(pixels.astype(np.uint16) * 257)
        assert resized_uint16.dtype == np.uint16
        assert abs(resized_uint16 / 257 - resize(pixels)).mean() < 0.6


@pytest.mark.parametrize(
    ("crop_mode", "interpolation"),
    [("center", "bilinear"), ("squash", "bicubic"), ("border", "lanczos")],
)
def test_timm_preprocessing_matches_timm(tmp_path, crop_mode, interpolation):
    network = timm.create_model("test_resnet", num_classes=3)
    network.pretrained_cfg |= {"input_size": (3, 32, 32), "crop_pct": 0.8}
    network.pretrained_cfg |= {"crop_mode": crop_mode, "interpolation": interpolation}
    timm.models.save_for_hf(network, tmp_path, safe_serialization=True)
    settings = timm.data.resolve_model_data_config(network)
    assert_preprocessing_matches(tmp_path, timm.data.create_transform(**settings))
    larger_transform = timm.data.create_transform(**settings | {"input_size": (3, 48, 48)})
    assert_preprocessing_matches(tmp_path, larger_transform, size=(48, 48))


def save_tiny_vit(directory):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    config = transformers.ViTConfig(**sizes, intermediate_size=8)
    transformers.ViTForImageClassification(config).save_pretrained(directory)


@pytest.mark.parametrize(
    "name", ["ViT", "PoolFormer", "Levit", "Perceiver", "ConvNext", "MobileViT", "EfficientNet"]
)
def test_transformers_preprocessing_matches_the_processor(tmp_path, name):
    save_tiny_vit(tmp_path)
    processor = getattr(transformers, f"{name}ImageProcessor")()
    processor.save_pretrained(tmp_path)
    assert_preprocessing_matches(
        tmp_path, lambda image: processor(image, return_tensors="pt")["pixel_values"][0]
    )


def test_nested_processor_config_is_read_and_scaled_by_size(tmp_path):
    save_tiny_vit(tmp_path)

    def build_processor(side):
        return transformers.BitImageProcessor(size=side * 5 // 4, crop_size=side, image_mean=0.3)

    settings = {"image_processor": json.loads(build_processor(32).to_json_string())}
    (tmp_path / "processor_config.json").write_text(json.dumps(settings))
    assert_preprocessing_matches(
        tmp_path, lambda image: build_processor(32)(image)["pixel_values"][0]
    )
    assert_preprocessing_matches(
        tmp_path, lambda image: build_processor(64)(image)["pixel_values"][0], size=(64, 64)
    )


@pytest.mark.parametrize("names", [None, COLOR_NAMES])
def test_timm_model_saved_by_transformers_loads(tmp_path, names):
    network = timm.create_model("test_resnet", num_classes=3).eval()
    network.pretrained_cfg |= {"input_size": (3, 32, 32), "crop_mode": "squash"}
    labels = {"label_names": names} if names else {}
    timm.models.save_for_hf(network, tmp_path / "timm", labels, safe_serialization=True)
    wrapper = transformers.AutoModelForImageClassification.from_pretrained(tmp_path / "timm")
    directory = tmp_path / "transformers"
    wrapper.save_pretrained(directory)
    model = open_model(ModelSpec(str(directory)))
    expected = network(torch.tensor(model.preprocessing(IMAGES))).detach()
    assert_allclose(model.compute_scores(IMAGES), expected, atol=1e-4)
    assert model.classes == (names and [(name,) for name in names])
    settings = timm.data.resolve_model_data_config(network)
    assert_preprocessing_matches(directory, timm.data.create_transform(**settings))


def test_pytorch_example_module_matches_enhance():
    example = runpy.run_path(str(REPOSITORY_ROOT / "examples" / "guard_in_pytorch.py"))
    model = torch.nn.Sequential(example["Guard"](), torch.nn.AdaptiveAvgPool2d(1))
    means = model(torch.tensor(IMAGES).permute(0, 3, 1, 2))[..., 0, 0]
    assert_allclose(means, gcart_jax.enhance(IMAGES, "guard").mean((1, 2)), atol=1e-5)
