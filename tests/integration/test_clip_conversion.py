"""Conversion of clips between every pair of supported containers, for each pixel format."""

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers.clips import (
    CREATION_TIME,
    change_one_sample,
    convert_clip,
    decode_frames,
    encode_clip,
    keep_frame,
    make_frame,
    view_planes,
)

SUFFIXES = ".mp4", ".mov", ".mkv", ".webm"


def read_levels(frame):
    """Return each plane's samples at the centers of `make_frame`'s blocks, on an 8-bit scale."""
    scale = 2 ** (frame.format.components[0].bits - 8)
    steps = [
        (16 * plane.height // frame.height, 16 * plane.width // frame.width)
        for plane in frame.planes
    ]
    return [
        plane[dy // 2 :: dy, dx // 2 :: dx] / scale
        for plane, (dy, dx) in zip(view_planes(frame), steps, strict=True)
    ]


@pytest.mark.parametrize(
    ("color_range", "function"), [(1, keep_frame), (1, change_one_sample), (2, change_one_sample)]
)
@pytest.mark.parametrize(
    ("suffix", "encoder", "pixel_format"),
    [
        (".mp4", "libx264", "yuv420p"),
        (".mov", "libx264", "yuv422p10le"),
        (".mkv", "libx264", "yuv444p"),
        (".mp4", "libx265", "gray"),
        (".mov", "libx265", "gray10le"),
        (".mkv", "libx265", "yuv420p10le"),
        (".mkv", "ffv1", "yuv420p12le"),
        (".webm", "libvpx-vp9", "yuv420p"),
    ],
)
def test_unchanged_pixels_keep_levels_and_metadata(
    tmp_path, suffix, encoder, pixel_format, color_range, function
):
    generator = np.random.default_rng([color_range, *pixel_format.encode(), *suffix.encode()])
    times = [0, *np.cumsum(generator.integers(20, 90, 3)).tolist()]
    frames = [make_frame(pixel_format, seed=generator.integers(1000))] * 4
    metadata = {"title": "Nuit à Paris", "creation_time": CREATION_TIME}
    tags = {"colorspace": 1, "color_range": color_range, "color_primaries": 1, "color_trc": 1}
    source = encode_clip(tmp_path / f"a{suffix}", frames, times, encoder, metadata=metadata, **tags)
    expected_frames = decode_frames(source)
    for output_suffix in SUFFIXES:
        target, lost = convert_clip(source, output_suffix, function)
        if function is keep_frame and output_suffix == suffix:
            assert target.read_bytes() == source.read_bytes()
        for actual, expected in zip(decode_frames(target), expected_frames, strict=True):
            assert actual.time == pytest.approx(expected.time)
            assert {name: getattr(actual, name) for name in tags} == tags
            for planes in zip(read_levels(actual), read_levels(expected), strict=False):
                assert_allclose(*planes, atol=3)
        is_same_format = actual.format.name.replace("yuvj", "yuv") == pixel_format
        assert lost == ([] if is_same_format else [f"the pixel format {pixel_format}"])
        with av.open(target) as container:
            assert metadata.items() <= container.metadata.items()
