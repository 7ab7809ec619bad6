"""A user's ONNX file as `--model`, in compare and export."""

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
from gcart_jax.errors import GcartError, ModelError
from tests.helpers.color_classifier import COLOR_NAMES, run_comparison, write_color_dataset
from tests.helpers.photos import make_dark_photo, save_image

MEANS_NODE = "means = ReduceMean <axes = [2, 3], keepdims = 0> (images)"
UNIT_RANGE_METADATA = {"mean": "0", "std": "1"}
IMAGES = np.float32(make_dark_photo(24, 24)[None] / 255)


def write_model(
    path,
    inputs="float[n, 3, 24, 24] images",
    outputs="float[n, 3] means",
    body=MEANS_NODE,
    **metadata,
):
    """Write an opset 13 model. By default its scores are the means of its input's channels."""
    header = '<ir_version: 7, opset_import: ["" : 13]>'
    model = onnx.parser.parse_model(f"{header} model ({inputs}) => ({outputs}) {{ {body} }}")
    onnx.helper.set_model_props(model, metadata)
    model.doc_string = "License: MIT"
    model.graph.node[0].doc_string = f"File {path}, line 1"
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_color_dataset(tmp_path_factory.mktemp("colors"), 2)


def compute_accuracy(source, model_path, **flags):
    return run_comparison(source, model=model_path, **flags)["methods"]["none"]["clean"]


def test_compare_rejects_unspecified_normalization(source, tmp_path):
    model_path = write_model(tmp_path / "m.onnx", classes=json.dumps(COLOR_NAMES))
    with pytest.raises(GcartError, match="--mean"):
        compute_accuracy(source, model_path)


def test_compare_takes_the_normalization_from_flags(run_cli, source, tmp_path):
    model_path = write_model(tmp_path / "m.onnx", classes=json.dumps(COLOR_NAMES))
    out = tmp_path / "a.json"
    command = ("compare", "--data.source", source, "--suite", "clean", "--methods", "none")
    run_cli(*command, "--model", model_path, "--mean", 0, "--std", 1, "--out", out)
    assert json.loads(out.read_text())["methods"]["none"]["clean"] == 100


@pytest.mark.parametrize(
    "metadata",
    [
        {"names": str(dict(enumerate(COLOR_NAMES))), "task": "classify"},
        {"id2label": json.dumps(dict(enumerate(COLOR_NAMES)))} | UNIT_RANGE_METADATA,
        {"labels": json.dumps(COLOR_NAMES)} | UNIT_RANGE_METADATA,
    ],
)
def test_class_names_are_read_from_metadata(source, tmp_path, metadata):
    assert compute_accuracy(source, write_model(tmp_path / "m.onnx", **metadata)) == 100


@pytest.mark.parametrize(
    ("options", "flags", "pattern"),
    [
        ({"labels": "red;green;blue"}, {}, "--classes"),
        ({"labels": '["a", "b", "c"]', "names": '["c", "b", "a"]'}, {}, "--classes"),
        ({"mean": "imagenet"}, {}, "--mean"),
        ({"mean": "[104, 117, 123]", "std": "1"}, {}, "by 255"),
        ({"crop": "224"}, {}, "--crop"),
        ({"inputs": "float[n, c, h, w] images"}, {}, "Pass --layout"),
        ({}, {"layout": "nhwc"}, "contradicts --layout"),
        ({}, {"size": (32, 32)}, "contradicts --size"),
        ({}, {"output_name": "logits"}, "--output_name must be one of"),
    ],
)
def test_ambiguous_or_contradicted_input_is_rejected(tmp_path, options, flags, pattern):
    with pytest.raises(GcartError, match=pattern):
        open_model(ModelSpec(str(write_model(tmp_path / "m.onnx", **options)), **flags))


def open_two_output_model(directory, second_name, **flags):
    """Open a model whose second output is the negative of its first."""
    outputs = f"float[n, 3] means, float[n, 3] {second_name}"
    body = f"{MEANS_NODE} {second_name} = Neg (means)"
    path = write_model(directory / "m.onnx", outputs=outputs, body=body)
    return open_model(ModelSpec(str(path), **flags))


@pytest.mark.parametrize(("name", "flags"), [("logits", {}), ("head", {"output_name": "head"})])
def test_output_is_selected_by_name(tmp_path, name, flags):
    model = open_two_output_model(tmp_path, name, **flags)
    assert_allclose(model.compute_scores(IMAGES), -IMAGES.mean((1, 2)), atol=1e-5)


def test_ambiguous_outputs_are_rejected(tmp_path):
    with pytest.raises(ModelError, match=r"means .*, head .*--output_name"):
        open_two_output_model(tmp_path, "head").compute_scores(IMAGES)


@pytest.fixture
def pooled_classes_path(tmp_path):
    path = tmp_path / "names.txt"
    path.write_text("warm\nwarm\ncold")
    return str(path)


@pytest.mark.parametrize(
    ("operator", "score_type"), [("Softmax", "probabilities"), ("LogSoftmax", "logits")]
)
def test_score_type_is_read_from_the_graph(tmp_path, pooled_classes_path, operator, score_type):
    body = f"{MEANS_NODE} scores = {operator} (means) out = Identity (scores)"
    path = write_model(tmp_path / "m.onnx", outputs="float[n, 3] out", body=body)
    model = open_model(ModelSpec(str(path), classes=pooled_classes_path))
    weights = np.exp(IMAGES.mean((1, 2))[0])
    assert model.score_type == score_type
    assert_allclose(model.compute_class_scores(IMAGES)[0, 1], weights[2] / weights.sum(), atol=1e-5)


def test_pooling_with_an_unknown_score_type_is_rejected(tmp_path, pooled_classes_path):
    with pytest.raises(GcartError, match="--scores"):
        open_model(ModelSpec(str(write_model(tmp_path / "m.onnx")), classes=pooled_classes_path))


@pytest.fixture
def wide_source(tmp_path):
    """96x24 images whose class is the color of their sides, and not of their central square."""
    for name, center, sides in [("red", [0, 200, 0], [255, 0, 0]), ("green", 9, [0, 255, 0])]:
        pixels = np.full((24, 96, 3), sides, np.uint8)
        pixels[:, 36:60] = center
        for index in range(2):
            save_image(pixels, tmp_path / "images" / name / f"{index}.png")
    return tmp_path / "images"


@pytest.fixture
def square_model_path(tmp_path):
    return write_model(tmp_path / "m.onnx", classes=json.dumps(COLOR_NAMES), **UNIT_RANGE_METADATA)


def test_unspecified_resizing_of_another_aspect_ratio_is_rejected(wide_source, square_model_path):
    with pytest.raises(GcartError) as error:
        compute_accuracy(wide_source, square_model_path)
    assert str(error.value).count("--resize crop or --resize squash") == 1


def test_resize_flag_selects_squashing_or_cropping(wide_source, square_model_path):
    assert compute_accuracy(wide_source, square_model_path, resize="squash") == 100
    assert compute_accuracy(wide_source, square_model_path, resize="crop") < 100


@pytest.mark.parametrize(
    ("flags", "pattern"), [([], "--mean"), (["--mean", 104, 117, 123, "--std", 1], "by 255")]
)
def test_export_rejects_missing_or_invalid_normalization(
    run_cli_expect_error, tmp_path, flags, pattern
):
    command = ("export", "--method", "guard", "--model", write_model(tmp_path / "m.onnx"))
    assert pattern in run_cli_expect_error(*command, "--out", tmp_path / "a.onnx", *flags)


JOINED_METADATA = {"author": "Ada", "names": str(dict(enumerate(COLOR_NAMES)))}


@pytest.fixture(scope="module", params=["n", "1"], ids=["dynamic batch", "fixed batch"])
def joined_path(request, tmp_path_factory):
    """guard joined to a classifier that has metadata, with a uint8 input."""
    directory = tmp_path_factory.mktemp("joined")
    inputs = f"float[{request.param}, 3, 24, 24] images"
    model_path = write_model(directory / "m.onnx", inputs, **JOINED_METADATA)
    out = directory / "joined.onnx"
    command = ["export", "--method", "guard", "--model", str(model_path), "--out", str(out)]
    assert main([*command, "--mean", "0.5", "--std", "0.25", "--dtype", "uint8"]) == 0
    return out


def test_joined_model_enhances_and_then_normalizes(joined_path):
    session = onnxruntime.InferenceSession(joined_path)
    (scores,) = session.run(["means"], {"images": make_dark_photo(24, 24)[None]})
    expected = (gcart_jax.enhance(IMAGES, "guard").mean((1, 2)) - 0.5) / 0.25
    assert_allclose(scores, expected, atol=1e-3)


def test_joined_model_keeps_its_metadata(joined_path):
    model_meta = onnxruntime.InferenceSession(joined_path).get_modelmeta()
    assert JOINED_METADATA.items() <= model_meta.custom_metadata_map.items()
    assert model_meta.description == "License: MIT"


def test_joined_model_contains_no_local_paths(joined_path):
    assert str(joined_path.parent).encode() not in joined_path.read_bytes()


def test_joined_model_is_scored_without_flags(source, joined_path):
    assert compute_accuracy(source, joined_path) == 100


DETECTORS = {
    "one output": (
        "float[n, 3, 24, 24] images",
        "float[n, 3, 24, 24] boxes",
        "boxes = Neg (images)",
    ),
    "several inputs and outputs": (
        "float[n, 3, h, w] images, int64[n, 2] sizes",
        "float[n, 3, h, w] boxes, int64[n, 2] labels",
        "boxes = Neg (images) labels = Neg (sizes)",
    ),
    "no batch axis": ("float[3, h, w] images", "float[3, h, w] boxes", "boxes = Neg (images)"),
}


@pytest.fixture(params=DETECTORS)
def detector_path(request, tmp_path):
    return write_model(tmp_path / "m.onnx", *DETECTORS[request.param], **UNIT_RANGE_METADATA)


def test_compare_rejects_a_detector(source, detector_path):
    with pytest.raises(ModelError, match="scores only classifiers"):
        compute_accuracy(source, detector_path)


def test_detector_can_be_joined_twice(run_cli, detector_path, tmp_path):
    model_path = detector_path
    expected = IMAGES
    for out in (tmp_path / "once.onnx", tmp_path / "twice.onnx"):
        run_cli("export", "--method", "gamma_1.5", "--model", model_path, "--out", out)
        model_path = out
        expected = gcart_jax.enhance(expected, "gamma_1.5")
    feeds = {"images": IMAGES}
    if len(onnx.load(detector_path).graph.input) > 1:
        feeds["sizes"] = np.array([[24, 24]])
    (boxes,) = onnxruntime.InferenceSession(model_path).run(["boxes"], feeds)
    assert_allclose(boxes.reshape(3, 24, 24), -expected[0].transpose(2, 0, 1), atol=1e-4)
