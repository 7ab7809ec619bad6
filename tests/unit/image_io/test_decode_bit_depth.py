"""Formats whose 16-bit samples only Pillow decodes, which would truncate them to 8 bits."""

from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from gcart_jax.errors import MediaError
from gcart_jax.image_io.decode import decode_photo, read_photo

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)


def encode_jpeg_2000(pixel_format, container):
    encoder = av.CodecContext.create("jpeg2000", "w")
    encoder.width = encoder.height = 8
    encoder.pix_fmt = pixel_format
    encoder.time_base = Fraction(1)
    encoder.options = {"format": container}
    frame = av.VideoFrame.from_ndarray(PIXELS).reformat(format=pixel_format)
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))


@pytest.mark.parametrize("container", ["j2k", "jp2"])
def test_16_bit_rgb_jpeg_2000_is_rejected(container):
    with pytest.raises(MediaError, match="16-bit TIFF or PNG"):
        decode_photo("a", encode_jpeg_2000("rgb48le", container))


@pytest.mark.parametrize("container", ["j2k", "jp2"])
def test_16_bit_gray_jpeg_2000_keeps_its_depth(container):
    assert decode_photo("a", encode_jpeg_2000("gray16le", container)).to_srgb().dtype == np.uint16


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_16_bit_sgi_is_rejected(tmp_path, mode):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / "a.sgi", bpc=2)
    with pytest.raises(MediaError, match="16-bit TIFF or PNG"):
        read_photo(tmp_path / "a.sgi")


@pytest.mark.parametrize("suffix", [".j2k", ".jp2", ".sgi"])
def test_8_bit_jpeg_2000_and_sgi_are_decoded(tmp_path, suffix):
    Image.fromarray(PIXELS).save(tmp_path / f"a{suffix}")
    assert_array_equal(read_photo(tmp_path / f"a{suffix}").to_srgb(), PIXELS, strict=True)
