"""The modules that decoding a plain image loads, checked in a new interpreter."""

import subprocess
import sys

from tests.helpers.photos import make_dark_photo, save_image

SCRIPT = """
import pathlib, sys
from gcart_jax.image_io.decode import read_photo
for path in sys.argv[1:]:
    read_photo(pathlib.Path(path))
print(*sys.modules)
"""


def test_plain_png_and_jpeg_import_no_color_management_or_metadata(tmp_path):
    paths = [save_image(make_dark_photo(), tmp_path / name) for name in ("a.png", "a.jpg")]
    modules = subprocess.check_output([sys.executable, "-c", SCRIPT, *paths], text=True).split()
    assert "gcart_jax.image_io.decoders.pillow" in modules
    optional = ("color", "containers", "libvips", "metadata")
    assert not {"pyvips", *(f"gcart_jax.image_io.{name}" for name in optional)} & set(modules)
