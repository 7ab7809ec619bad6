"""Validation of a comparison's flags and images."""

import pytest

import gcart_jax
from gcart_jax.compare.inputs import open_inputs, resolve_expected_outputs
from gcart_jax.errors import ConfigError, GcartError
from tests.helpers.color_classifier import (
    COLOR_NAMES,
    build_compare_config,
    classify_by_threshold,
    register_color_plugins,
    write_color_dataset,
)
from tests.helpers.photos import make_dark_photo, save_image


@pytest.fixture(autouse=True)
def color_plugins():
    with register_color_plugins():
        yield


@pytest.fixture
def source(tmp_path):
    return write_color_dataset(tmp_path / "images", 1)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"severities": (1,)}, "remove --severities"),
        ({"suite": "dusk", "severities": (4,)}, "--severities .* 1 to 3"),
        ({"no_labels": True}, "--suite clean"),
        ({"suite": "dusk", "no_labels": True, "split": "validation"}, "remove --data.split"),
        ({"suite": "dusk", "no_labels": True, "classes": "names.txt"}, "remove --classes"),
        ({"crop": 0.9}, "require --size"),
        ({"resize": "squash"}, "require --size"),
        ({"mean": (120,), "std": (58,)}, "by 255"),
        ({"mean": (104, 117, 123), "std": (1,)}, "by 255"),
        ({"mean": (0,), "std": (255,)}, "by 255"),
    ],
)
def test_invalid_flag_is_rejected(source, tmp_path, monkeypatch, options, pattern):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.txt").write_text("\n".join(COLOR_NAMES))
    with pytest.raises(ConfigError, match=pattern):
        open_inputs(build_compare_config(source, **options))


@pytest.mark.parametrize("flag", ["scores", "output_name"])
def test_flag_that_does_not_apply_to_the_model_is_rejected(source, flag):
    with pytest.raises(GcartError, match=f"--{flag}"):
        open_inputs(build_compare_config(source, **{flag: "logits"}))


def test_error_for_mixed_image_sizes_recommends_the_size_flag(source):
    save_image(make_dark_photo(30, 24), source / "red" / "taller.png")
    with pytest.raises(GcartError, match="--size") as error:
        open_inputs(build_compare_config(source))
    assert "data.size" not in str(error.value)


def test_unlabeled_underexposed_photos_are_rejected(tmp_path):
    save_image(make_dark_photo(24, 24), tmp_path / "night" / "a.png")
    with pytest.raises(GcartError, match=r"daylight photos as --data\.source"):
        open_inputs(build_compare_config(tmp_path / "night", suite="dusk"))


@pytest.fixture
def mixed_case_source(source):
    """A dataset whose class order depends on whether sorting is case-sensitive."""
    (source / "red").rename(source / "Red")
    return source


def test_ambiguous_class_order_requires_the_classes_flag(mixed_case_source):
    gcart_jax.register_model("unnamed", classify_by_threshold)
    inputs = open_inputs(build_compare_config(mixed_case_source, model="unnamed"))
    with pytest.raises(GcartError, match="--classes FILE"):
        resolve_expected_outputs(inputs, output_count=3)


def test_ambiguous_class_order_requires_the_classes_argument_of_evaluate(mixed_case_source):
    with pytest.raises(GcartError, match=r"classes=\["):
        gcart_jax.evaluate(classify_by_threshold, mixed_case_source, "clean")
