"""Decoding of HEIC files with libheif."""

import struct
import sys

import numpy as np
import pytest
import pyvips
from numpy.testing import assert_allclose
from PIL import ExifTags, Image

from gcart_jax.errors import GcartError, MediaError
from gcart_jax.image_io.decode import read_photo
from tests.helpers.photos import make_dark_photo, save_heic, save_image


def prepend_empty_mdat(path):
    """Move `meta` to the end, and replace it with an `mdat` box so that no offset changes."""
    content = path.read_bytes()
    start = int.from_bytes(content[:4])
    size, box_type = struct.unpack_from(">I4s", content, start)
    assert box_type == b"meta"
    filler = struct.pack(">I4s", size, b"mdat").ljust(size, b"\0")
    end = start + size
    path.write_bytes(content[:start] + filler + content[end:] + content[start:end])
    return path


def test_orientation_is_applied_once(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = save_heic(make_dark_photo(), tmp_path / "a.heic", exif=exif.tobytes())
    assert_allclose(read_photo(path).colors, np.rot90(make_dark_photo(), -1), atol=1)


def test_10_bit_samples_keep_every_level(tmp_path):
    ramp = np.linspace(0, 65535, 64 * 64).astype(np.uint16).reshape(64, 64, 1).repeat(3, 2)
    colors = read_photo(save_heic(ramp, tmp_path / "a.heic")).colors
    assert (len(np.unique(colors)), colors.max()) == (1024, 65535)


def test_p3_tags_are_read_when_mdat_precedes_meta(tmp_path):
    path = save_heic(
        make_dark_photo(), tmp_path / "p3.heic", color_primaries=12, transfer_characteristics=13
    )
    assert read_photo(prepend_empty_mdat(path)).profile == pyvips.Image.profile_load("p3")


def test_hdr_is_rejected_when_mdat_precedes_meta(tmp_path):
    heic = save_heic(
        make_dark_photo(), tmp_path / "pq.heic", color_primaries=9, transfer_characteristics=16
    )
    avif = save_image(make_dark_photo(), tmp_path / "pq.avif")
    avif.write_bytes(avif.read_bytes().replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0\x10"))
    for path in (heic, avif):
        with pytest.raises(MediaError, match="HDR, with the PQ curve"):
            read_photo(prepend_empty_mdat(path))


def test_premultiplied_alpha_is_divided_out(tmp_path):
    stored = np.full((16, 16, 4), (100, 50, 25, 128), np.uint8)
    photo = read_photo(save_heic(stored, tmp_path / "a.heic", mode="RGBa"))
    assert_allclose(np.dstack([photo.colors, photo.alpha])[0, 0], (200, 100, 50, 128), atol=1)


def test_missing_extra_error_has_the_install_command(tmp_path, monkeypatch):
    path = save_heic(make_dark_photo(), tmp_path / "a.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(GcartError, match=r"pip install 'gcart-jax\[heic\]'"):
        read_photo(path)
