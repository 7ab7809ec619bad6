"""`gcart export` to .cube and safetensors files. extras/ has the ONNX exports."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcart_jax
from tests.helpers.datasets import corrupt_file
from tests.helpers.photos import convert_to_uint8, make_dark_photo, make_scene, save_image


@pytest.mark.parametrize("method", ["run", "he", "lantern"])
def test_cube_lookup_matches_enhance(run_cli, finished_run, tmp_path, method):
    method = finished_run if method == "run" else method
    photo = convert_to_uint8(0.15 * make_scene())
    out = tmp_path / "a.cube"
    run_cli(
        "export", "--method", method, "--image", save_image(photo, tmp_path / "a.png"), "--out", out
    )
    lut = np.loadtxt(out, skiprows=2)
    assert out.read_text().splitlines()[1] == f"LUT_1D_SIZE {len(lut)}"
    actual = 255 * lut[photo.astype(int) * 4, np.arange(3)]
    assert abs(actual - gcart_jax.enhance(photo, method)).mean() < 1


@pytest.fixture
def weights_path(run_cli, finished_run, tmp_path):
    path = tmp_path / "frontend.safetensors"
    run_cli("export", "--run", finished_run, "--out", path)
    return path


def test_weights_file_enhances_like_its_run(weights_path, finished_run):
    expected = gcart_jax.enhance(make_dark_photo(), finished_run)
    assert_array_equal(gcart_jax.enhance(make_dark_photo(), weights_path), expected)


def test_existing_file_requires_overwrite(run_cli_expect_error, weights_path, finished_run):
    message = run_cli_expect_error("export", "--run", finished_run, "--out", weights_path)
    assert "--overwrite" in message


def test_weights_file_with_a_flipped_bit_is_rejected(weights_path):
    corrupt_file(weights_path, "flip")
    with pytest.raises(gcart_jax.GcartError, match=weights_path.name):
        gcart_jax.load_enhancer(weights_path)
