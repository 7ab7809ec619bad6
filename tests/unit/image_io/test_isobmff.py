"""The box parser that HEIF images and MP4 clips share."""

import io
import struct

import pytest

from gcart_jax.image_io.containers.isobmff import Box, iterate_boxes, pack_box


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (pack_box(b"mdat", b"data"), Box(b"mdat", 0, 8, 12, True)),
        (struct.pack(">I4sQ4s", 1, b"mdat", 20, b"data"), Box(b"mdat", 0, 16, 20, True)),
        (struct.pack(">I4s4s", 0, b"mdat", b"data"), Box(b"mdat", 0, 8, 12, True)),
        (struct.pack(">I4s4s", 99, b"mdat", b"data"), Box(b"mdat", 0, 8, 12, False)),
        (struct.pack(">I4s", 3, b"mdat"), Box(b"mdat", 0, 8, 8, False)),
    ],
    ids=["32-bit", "64-bit", "to end of file", "truncated", "smaller than header"],
)
def test_size_field_determines_the_box_extent(content, expected):
    assert list(iterate_boxes(io.BytesIO(content), 0, len(content))) == [expected]
