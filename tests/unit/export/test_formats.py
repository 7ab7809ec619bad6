"""Validation of the options of `gcart export`."""

import pytest

from gcart_jax.errors import ConfigError, GcartError
from gcart_jax.export.formats import write_export
from tests.helpers.photos import make_dark_photo, save_image


@pytest.mark.parametrize(
    ("name", "options", "pattern"),
    [
        ("a.pt", {"method": "cone"}, r"\.onnx"),
        ("a.cube", {"method": "cone"}, "--image"),
        ("a.safetensors", {"method": "baseline"}, "baseline has no weights"),
        ("a.safetensors", {"method": "gamma_2.2"}, "gamma has no weights"),
        ("a.safetensors", {"run": "gcart", "frontend_only": True}, "--frontend_only"),
        ("a.onnx", {"method": "guard", "frontend_only": True}, "--frontend_only"),
        ("a.cube", {"denoise": 0, "image": "a.png"}, "--denoise"),
        ("copy", {"run": "gcart", "denoise": 0}, "--denoise"),
        ("a.safetensors", {"ignore_bars": True}, "--ignore_bars"),
        ("a.onnx", {"run": "gcart", "ignore_bars": True}, "--ignore_bars"),
    ],
)
def test_export_rejects_invalid_options(tmp_path, name, options, pattern):
    with pytest.raises(ConfigError, match=pattern):
        write_export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_cube_export_rejects_a_frontend_without_a_global_curve(tmp_path):
    image = save_image(make_dark_photo(), tmp_path / "a.png")
    with pytest.raises(GcartError, match=r"\bcone\b.*curve"):
        write_export(tmp_path / "a.cube", method="cone", image=image)
