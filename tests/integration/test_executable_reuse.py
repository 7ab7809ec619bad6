"""`gcart enhance` reuses its executables in a new process."""

from dataclasses import replace

import numpy as np

import gcart_jax
from gcart_jax.enhancement.tiling.subtiles import SubtileLayout
from gcart_jax.image_io.decode import read_photo
from gcart_jax.runtime.executable_cache import _describe_value
from tests.helpers.kills import run_command
from tests.helpers.photos import make_dark_photo, save_image


def test_second_launch_traces_only_with_a_plugin(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "compiled"))
    monkeypatch.setenv("JAX_LOG_COMPILES", "1")
    pixels = make_dark_photo(40, 60)
    save_image(pixels, tmp_path / "dark.png")
    (tmp_path / "plugin.py").write_text("")
    command = ["enhance", "--method", "guard", tmp_path / "dark.png"]

    assert "_correct_tile" in run_command(command, tmp_path / "first.png")
    assert "_correct_tile" not in run_command(command, tmp_path / "second.png")
    expected = gcart_jax.enhance(pixels, "guard")
    assert np.array_equal(read_photo(tmp_path / "second.png").colors, expected)
    assert not np.array_equal(expected, pixels)

    command += ["--plugin", tmp_path / "plugin.py", "--overwrite"]
    assert "_correct_tile" in run_command(command, tmp_path / "second.png")


def test_default_enhancer_and_its_settings_have_distinct_keys():
    config = gcart_jax.load_enhancer("gcart_photo").config
    layout = SubtileLayout.for_image((40, 60))
    keys = {
        repr(_describe_value((replace(config, denoise=amount).build(), layout)))
        for amount in (0.0, 1.0, 1.0, 2.0)
    }
    assert len(keys) == 3
