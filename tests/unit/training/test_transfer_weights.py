"""A frozen pretrained head's outputs and preprocessing."""

import pytest
from numpy.testing import assert_allclose

from gcart_jax.config.loading import load_config
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.errors import GcartError
from gcart_jax.training.transfer import apply_pretrained, load_ancestors
from tests.helpers.pretrained_files import open_backbone, write_edited_resnet
from tests.helpers.run_files import write_untrained_run


@pytest.fixture(scope="module")
def frozen_backbone(tmp_path_factory):
    file, _ = write_edited_resnet(tmp_path_factory.mktemp("resnet"))
    return open_backbone(file, learns="nothing")


def load_head_bias(pretrained, classes, is_resuming=False):
    variables, _ = load_ancestors(ClassifierConfig(), pretrained, list(classes), is_resuming)
    return variables["params"]["backbone"]["head"]["bias"]


def build_frozen_config(directory, timm_settings, overrides):
    write_edited_resnet(directory, description={"pretrained_cfg": timm_settings})
    defaults = {"backbone.pretrained": str(directory), "backbone.learns": "nothing"}
    return load_config(["gcart"], defaults | overrides)


@pytest.mark.parametrize(("classes", "outputs"), [("41", [4, 1]), ("abcde", [0, 1, 2, 3, 4])])
def test_frozen_head_selects_an_output_for_each_class(frozen_backbone, classes, outputs):
    full_bias = frozen_backbone.variables["params"]["head"]["bias"]
    assert_allclose(load_head_bias(frozen_backbone, classes), full_bias[outputs])


@pytest.mark.parametrize(
    ("classes", "pattern"), [("ab", "5 outputs.* 2 classes"), ("01423", "Ambiguous class order")]
)
def test_frozen_head_rejects_unmatched_classes(frozen_backbone, classes, pattern):
    with pytest.raises(GcartError, match=pattern):
        load_head_bias(frozen_backbone, classes)


def test_resumed_run_keeps_an_ambiguous_class_order(frozen_backbone):
    full_bias = frozen_backbone.variables["params"]["head"]["bias"]
    assert_allclose(load_head_bias(frozen_backbone, "01423", is_resuming=True), full_bias)


@pytest.mark.parametrize(
    ("timm_settings", "overrides", "pattern"),
    [
        ({"crop_mode": "squash"}, {}, "crop_mode 'squash'.*data.crop"),
        ({"interpolation": "bilinear"}, {}, "interpolation 'bilinear'.*data.crop"),
        ({"input_size": [3, 20, 24]}, {"data.size": [16, 16]}, r"data.size \[20, 24\]"),
        ({"mean": [0.5] * 3}, {"backbone.mean": [0.1] * 3}, "backbone.mean"),
        ({"label_names": ["bird", "cat", "dog"]}, {}, "5 outputs, but 3 label_names"),
    ],
)
def test_frozen_head_rejects_other_preprocessing(tmp_path, timm_settings, overrides, pattern):
    config = build_frozen_config(tmp_path, timm_settings, overrides)
    with pytest.raises(GcartError, match=pattern):
        apply_pretrained(config, None)


@pytest.mark.parametrize(
    ("interpolation", "overrides", "expected"),
    [
        ("bicubic", {}, ((20, 24), 0.875)),
        ("bilinear", {"data.size": [16, 16], "data.crop": 0.5}, ((16, 16), 0.5)),
        ("bilinear", {"backbone.learns": "head"}, (None, None)),
    ],
)
def test_frozen_head_sets_size_and_crop(tmp_path, interpolation, overrides, expected):
    timm_settings = {"input_size": [3, 20, 24], "interpolation": interpolation}
    config, _ = apply_pretrained(build_frozen_config(tmp_path, timm_settings, overrides), None)
    assert (config.data.size, config.data.crop) == expected


def test_resumed_run_keeps_its_stored_preprocessing(tmp_path):
    config = build_frozen_config(tmp_path, {"input_size": [3, 20, 24]}, {})
    run = write_untrained_run(tmp_path / "run", config)
    assert apply_pretrained(config, run.path)[0].data.size is None
