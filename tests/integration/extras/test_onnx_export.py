"""ONNX exports of front-ends and runs."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.cli.main import main
from gcart_jax.compare.adapters.loader import open_model
from gcart_jax.config.requests import ModelSpec
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.enhancement.black_bars import compute_picture_masks
from gcart_jax.errors import GcartError
from gcart_jax.export.formats import write_export
from gcart_jax.export.onnx_strips import STRIP_PIXELS
from tests.helpers.color_classifier import run_comparison
from tests.helpers.datasets import make_tiny_splits
from tests.helpers.photos import convert_to_uint8, make_dark_photo, make_scene
from tests.helpers.timm_resnets import write_resnet


def run_onnx(session, pixels):
    return session.run(None, {"images": np.float32(pixels / 255)})[0]


def read_metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


@pytest.fixture(scope="module", params=["gcart_photo", "guard", "lantern", "cone"])
def exported_method(request, tmp_path_factory):
    """A built-in enhancer's name, and a session of its export."""
    path = tmp_path_factory.mktemp("method") / "model.onnx"
    write_export(path, method=request.param)
    return request.param, onnxruntime.InferenceSession(path)


def assert_matches_enhance(exported_method, pixels):
    method, session = exported_method
    expected = gcart_jax.enhance(np.float32(pixels / 255), method)
    assert_allclose(run_onnx(session, pixels), expected, atol=2e-4)


def test_exported_enhancer_accepts_any_size(exported_method):
    assert_matches_enhance(
        exported_method, np.stack([make_dark_photo(21, 90), convert_to_uint8(make_scene(21, 90))])
    )
    assert_matches_enhance(exported_method, make_dark_photo(1, 1)[None])


@pytest.mark.parametrize("exported_method", ["gcart_photo", "guard"], indirect=True)
def test_exported_enhancer_has_no_seams_between_strips(exported_method):
    batch = np.stack([make_dark_photo(201, 2003, seed) for seed in range(2)])
    assert batch[..., 0].size > STRIP_PIXELS
    assert_matches_enhance(exported_method, batch)


def test_exported_enhancer_crops_the_black_bars_of_each_image(exported_method):
    letterboxed = np.pad(make_dark_photo(47, 70), [(9, 4), (0, 0), (0, 0)])
    windowboxed = np.pad(convert_to_uint8(make_scene(50, 49)), [(5, 5), (11, 10), (0, 0)])
    batch = np.stack([letterboxed, make_dark_photo(60, 70), windowboxed])
    assert compute_picture_masks(batch, None).all((1, 2)).tolist() == [False, True, False]
    assert_matches_enhance(exported_method, batch)


@pytest.fixture(scope="module", params=["gcart", "gcart_plus", "gcart_levels"])
def trained_model(request, tiny_config, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    overrides = {"frontend.kind": request.param, "out": directory / "run", "train.batch_size": 22}
    if request.param == "gcart_levels":
        weights_path = directory / "timm.safetensors"
        write_resnet("bottleneck", weights_path)
        overrides |= {"backbone.pretrained": weights_path, "backbone.learns": "head"}
    return gcart_jax.train(tiny_config, overrides=overrides)


def test_exported_run_matches_predict(run_cli, trained_model, tmp_path):
    out = tmp_path / "model.onnx"
    run_cli("export", "--run", trained_model.run.path, "--out", out)
    images = make_tiny_splits()["test"][0]
    logits = run_onnx(onnxruntime.InferenceSession(out), images)
    assert_allclose(logits, trained_model.predict(images), atol=1e-3)
    assert json.loads(read_metadata(out)["classes"]) == trained_model.classes


def test_exported_frontend_of_a_run_matches_enhance(run_cli, trained_model, tmp_path):
    out = tmp_path / "model.onnx"
    run_cli("export", "--run", trained_model.run.path, "--frontend_only", "--out", out)
    pixels = make_dark_photo(33, 70)[None]
    expected = trained_model.enhance(np.float32(pixels / 255))
    assert_allclose(run_onnx(onnxruntime.InferenceSession(out), pixels), expected, atol=2e-3)


def test_exported_built_in_run_matches_predict(run_cli, tmp_path):
    out = tmp_path / "model.onnx"
    run_cli("export", "--run", "gcart_plus", "--out", out)
    images = np.stack([make_dark_photo(32, 32), convert_to_uint8(make_scene(32, 32), noise=9)])
    expected = gcart_jax.load("gcart_plus").predict(images)
    assert_allclose(run_onnx(onnxruntime.InferenceSession(out), images), expected, atol=2e-3)


@pytest.fixture(scope="module")
def uint8_model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("uint8") / "model.onnx"
    flags = ["--denoise", "0", "--dtype", "uint8", "--ignore_bars", "--out", str(path)]
    assert main(["export", "--method", "gcart_photo", *flags]) == 0
    return path


def test_uint8_export_is_within_one_level(uint8_model_path):
    pixels = make_dark_photo(50, 70)[None]
    (actual,) = onnxruntime.InferenceSession(uint8_model_path).run(None, {"images": pixels})
    assert actual.dtype == np.uint8
    assert_allclose(actual, gcart_jax.enhance(pixels, denoise=0).astype(int), atol=1)


def test_graph_without_denoising_has_few_nodes_and_only_standard_operators(uint8_model_path):
    nodes = onnx.load(uint8_model_path).graph.node
    assert {node.domain for node in nodes} == {""}
    assert len(nodes) < 1400


def test_ignore_bars_omits_the_loop(uint8_model_path):
    assert "Loop" not in {node.op_type for node in onnx.load(uint8_model_path).graph.node}


def test_unsupported_method_writes_no_file(run_cli_expect_error, tmp_path):
    message = run_cli_expect_error("export", "--method", "clahe", "--out", tmp_path / "a.onnx")
    assert "clahe cannot be exported" in message
    assert not list(tmp_path.iterdir())


def test_failed_verification_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda session, names, feeds: [feeds["images"]]
    )
    with pytest.raises(GcartError, match="differs"):
        write_export(tmp_path / "a.onnx", method="gamma_2.2")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def cropped_model_path(tiny_config, tmp_path_factory):
    """The export of a run with a center crop and a bit depth."""
    directory = tmp_path_factory.mktemp("cropped")
    overrides = {"data.size": [16, 16], "data.crop": 0.8, "data.bits": 12, "train.epochs": 1}
    gcart_jax.train(tiny_config, overrides=overrides | {"out": directory / "run"})
    write_export(directory / "model.onnx", run=str(directory / "run"))
    return directory / "model.onnx"


def test_exported_run_contains_no_local_paths(cropped_model_path):
    assert str(cropped_model_path.parent).encode() not in cropped_model_path.read_bytes()


def test_exported_run_keeps_its_input_size_and_crop(cropped_model_path):
    session = onnxruntime.InferenceSession(cropped_model_path)
    assert run_onnx(session, make_dark_photo(16, 16)[None]).shape == (1, 3)
    assert read_metadata(cropped_model_path)["crop"] == "0.8"


def test_exported_run_keeps_its_bit_depth(cropped_model_path):
    assert open_model(ModelSpec(str(cropped_model_path))).bit_depth == BitDepth(12)


def test_exported_run_keeps_its_training_images(cropped_model_path, tiny_config):
    source = tiny_config.parent / "images" / "train"
    with pytest.raises(GcartError, match=r"\b22\b.*--model"):
        run_comparison(source, model=cropped_model_path, methods=["he"])
