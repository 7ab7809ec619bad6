"""What a written clip preserves, what it reports as lost, and which inputs are rejected."""

import shlex
import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageCms

from gcart_jax.errors import GcartError, MediaError
from gcart_jax.image_io.video import FrameReader, scan_clip
from gcart_jax.image_io.video.streams import VideoEncoder
from tests.helpers.clips import (
    CREATION_TIME,
    MILLISECOND,
    concatenate_clips,
    convert_clip,
    decode_frames,
    encode_clip,
    insert_box,
    insert_sample_entry_box,
    keep_frame,
    make_box,
    make_frame,
    patch_bytes,
    view_planes,
)


def expect_rejection(source, pattern):
    paths = set(source.parent.iterdir())
    with pytest.raises(MediaError, match=pattern) as caught:
        convert_clip(source)
    assert set(source.parent.iterdir()) == paths
    return str(caught.value)


def read_side_data(path):
    with av.open(path) as container:
        return container.streams.video[0].codec_context.coded_side_data


@pytest.mark.parametrize(("suffix", "output_suffix"), [(".mp4", ".mkv"), (".mkv", ".mp4")])
def test_unchanged_clip_is_remuxed_without_loss(tmp_path, suffix, output_suffix):
    frames = [make_frame(seed=index // 6) for index in range(12)]
    source = encode_clip(tmp_path / f"a{suffix}", frames, options={"crf": "35"})
    target, _ = convert_clip(source, output_suffix, keep_frame)
    for actual, expected in zip(decode_frames(target), decode_frames(source), strict=True):
        assert actual.time == expected.time
        assert_array_equal(actual.to_ndarray(), expected.to_ndarray())


@pytest.mark.parametrize(("levels", "is_copied"), [(2, True), (3, False)])
def test_invisible_change_does_not_prevent_copy(tmp_path, levels, is_copied):
    source = encode_clip(tmp_path / "a.mp4")
    target, _ = convert_clip(source, function=lambda frame, time: frame - frame.clip(0, levels))
    assert (target.read_bytes() == source.read_bytes()) == is_copied


def test_change_in_last_frame_prevents_copy(tmp_path):
    source = encode_clip(tmp_path / "a.mp4")
    target, _ = convert_clip(source, function=lambda frame, time: frame // (1 + (time > 0.1)))
    means = [frame.to_ndarray(format="rgb24").mean() for frame in decode_frames(target)]
    assert_allclose(means[1:3], means[0], atol=1)
    assert means[3] < 0.8 * means[0]


@pytest.mark.parametrize("pixel_format", ["yuv444p", "yuv420p10le", "gbrp"])
@pytest.mark.parametrize("tags", [{}, {"colorspace": 1, "color_range": 2}])
def test_output_colors_match_transform(tmp_path, pixel_format, tags):
    pixels = np.random.default_rng(0).integers(20, 110, (3, 4, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(pixels.repeat(16, 0).repeat(16, 1))
    tags = {"colorspace": 0, "color_range": 2} if pixel_format == "gbrp" else tags
    frame = frame.reformat(
        format=pixel_format,
        dst_colorspace=tags.get("colorspace") or None,
        dst_color_range=tags.get("color_range"),
    )
    encoder = "libx265" if pixel_format == "gbrp" else "libx264"
    source = encode_clip(tmp_path / "a.mkv", [frame] * 2, encoder=encoder, **tags)
    target, _ = convert_clip(source, function=lambda frame, time: 2 * frame)
    assert_allclose(
        decode_frames(target)[0].to_ndarray(format="rgb24")[8::16, 8::16], 2 * pixels, atol=6
    )


@pytest.mark.parametrize("pixel_format", ["gray", "gray10le"])
def test_limited_range_gray_is_expanded_for_enhancer(tmp_path, pixel_format):
    frames = [make_frame(pixel_format)] * 2
    source = encode_clip(tmp_path / "a.mp4", frames, encoder="libx265", color_range=1)
    rgb = FrameReader(scan_clip(source, lambda _: None)).read_frame(0)
    assert_allclose(rgb[8, 8:48:16, 1] / np.iinfo(rgb.dtype).max, [0, 0, 1], atol=0.002)


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_comparison_shows_original_on_left(tmp_path, rotation):
    source = encode_clip(
        tmp_path / "a.mp4", configure=lambda _, video: video.set_display_rotation(rotation)
    )
    target, lost = convert_clip(source, function=lambda frame, time: frame // 4, compare=True)
    original, comparison = (
        np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
        for frame in (decode_frames(source)[0], decode_frames(target)[0])
    )
    left, right = np.split(comparison, 2, axis=1)
    assert abs(left.astype(int) - original).mean() < 3
    assert right.mean() < 0.6 * left.mean()
    assert lost == []


def test_output_has_largest_frame_size(tmp_path):
    source = concatenate_clips(tmp_path / "a.webm", [(64, 48), (192, 144), (128, 96)])
    target, lost = convert_clip(source)
    assert [(frame.width, frame.height) for frame in decode_frames(target)] == [(192, 144)] * 12
    assert lost == ["the 64x48 size of some frames", "the 128x96 size of some frames"]


def test_aspect_ratio_change_is_rejected(tmp_path):
    expect_rejection(concatenate_clips(tmp_path / "a.webm", [(64, 48), (48, 64)]), "64x48 to 48x64")


@pytest.mark.parametrize("side_data_type", ["spherical", "icc_profile"])
def test_side_data_is_kept_or_reported(tmp_path, side_data_type):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    projection = make_box(b"proj", make_box(b"prhd", bytes(16)), make_box(b"equi", bytes(20)))
    box = {
        "spherical": make_box(b"sv3d", make_box(b"svhd", bytes(5)), projection),
        "icc_profile": make_box(b"colr", b"prof", profile),
    }[side_data_type]
    source = insert_sample_entry_box(encode_clip(tmp_path / "a.mp4"), box)
    target, lost = convert_clip(source)
    assert read_side_data(target)[side_data_type] == read_side_data(source)[side_data_type]
    assert lost == []
    assert convert_clip(source, ".webm")[1] == [f"the {side_data_type} side data of the video"]


def test_android_metadata_is_copied_with_one_creation_time(tmp_path):
    source = encode_clip(tmp_path / "a.mp4", metadata={"creation_time": CREATION_TIME})
    metadata_box = make_box(
        b"meta",
        make_box(b"hdlr", bytes(8), b"mdta", bytes(13)),
        make_box(b"keys", struct.pack(">II", 0, 1), make_box(b"mdta", b"com.android.version")),
        make_box(b"ilst", make_box(b"\0\0\0\1", make_box(b"data", b"\0\0\0\1\0\0\0\0", b"14"))),
    )
    target, lost = convert_clip(insert_box(source, [b"moov"], metadata_box))
    with av.open(target) as container:
        assert container.metadata["creation_time"] == CREATION_TIME
        assert container.metadata["com.android.version"] == "14"
    assert metadata_box in target.read_bytes()
    assert lost == []


def test_dropped_items_are_reported(tmp_path):
    def add_attachment_and_chapter(container, video):
        container.add_attachment("notes.txt", "text/plain", b"notes")
        chapter = {"id": 1, "start": 0, "end": 100, "time_base": MILLISECOND}
        container.set_chapters([{**chapter, "metadata": {"title": "Opening"}}])

    source = encode_clip(
        tmp_path / "a.mkv",
        options={"x264-params": "tff=1"},
        metadata={"lens": "35 mm"},
        configure=add_attachment_and_chapter,
    )
    assert convert_clip(source)[1] == ["interlacing"]
    target, lost = convert_clip(source, ".mp4")
    assert lost == ["interlacing", "the 'lens' tag", "attachment stream 1"]
    with av.open(target) as container:
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Opening"]


def test_data_outside_movie_is_reported(tmp_path):
    source = encode_clip(tmp_path / "a.mp4")
    source.write_bytes(source.read_bytes() + make_box(b"uuid", bytes(20)) + b"camera trailer")
    assert convert_clip(source)[1] == ["the 'uuid' box", "the data after the last box"]


def test_missing_frames_fail_check_and_keep_old_output(tmp_path, monkeypatch):
    source = encode_clip(tmp_path / "a.mp4", [make_frame()] * 100)
    (tmp_path / "output.mp4").write_bytes(b"old")
    monkeypatch.setattr(VideoEncoder, "flush", lambda self: [])
    expect_rejection(source, "the frame count would change from 100 to")
    assert (tmp_path / "output.mp4").read_bytes() == b"old"


def write_hdr_clip(path, hdr_format):
    """Only the container declares HDR. The frames have 75% of the signal range."""
    frame = make_frame("yuv420p10le")
    for plane, level in zip(view_planes(frame), (721, 512, 512), strict=True):
        plane[:] = level
    box = {
        "PQ": make_box(b"colr", b"nclx", struct.pack(">HHHB", 9, 16, 9, 0)),
        "HLG": make_box(b"colr", b"nclx", struct.pack(">HHHB", 9, 18, 9, 0)),
        "Dolby Vision": make_box(
            b"dvcC", struct.pack(">BBH", 1, 0, 5 << 9 | 6 << 3 | 5), bytes(20)
        ),
    }[hdr_format]
    return insert_sample_entry_box(encode_clip(path, [frame] * 2, encoder="libx265"), box, b"hev1")


@pytest.mark.parametrize("hdr_format", ["PQ", "HLG", "Dolby Vision"])
def test_hdr_error_ends_with_quoted_command(tmp_path, monkeypatch, hdr_format):
    source = write_hdr_clip(tmp_path / "-it's  $(a):b.mp4", hdr_format)
    monkeypatch.chdir(tmp_path)
    message = expect_rejection(source.relative_to(tmp_path), rf"HDR \({hdr_format}\)")
    command = shlex.split(message[message.index("ffmpeg -i") :])
    assert command[:3] == ["ffmpeg", "-i", str(source)]
    assert command[-1] == str(tmp_path / "-it's  $(a):b_sdr.mp4")
    assert shlex.quote(str(source)) in message


@pytest.mark.parametrize(("hdr_format", "expected_level"), [("PQ", 0.98), ("HLG", 0.83)])
def test_hdr_command_filters_produce_sdr(tmp_path, hdr_format, expected_level):
    source = write_hdr_clip(tmp_path / "a.mp4", hdr_format)
    arguments = shlex.split(expect_rejection(source, "HDR").partition("ffmpeg")[2])
    filters = [text.split("=", 1) for text in arguments[arguments.index("-vf") + 1].split(",")]
    graph = av.filter.Graph()
    frame = decode_frames(source)[0]
    buffer = graph.add_buffer(width=64, height=48, format=frame.format, time_base=MILLISECOND)
    nodes = [graph.add(*name_and_options) for name_and_options in filters]
    graph.link_nodes(buffer, *nodes, graph.add("buffersink")).configure()
    graph.vpush(frame)
    result = graph.vpull()
    assert (result.format.name, result.color_trc, result.color_primaries) == ("yuv420p", 1, 1)
    assert_allclose(view_planes(result)[0], 16 + 219 * expected_level, atol=2)


def write_live_recording(path, times):
    """Like a browser's recording, it declares no duration, segment size or usable frame rate."""
    frames = [make_frame(seed=index) for index in range(len(times))]
    return encode_clip(path, frames, times, rate=1000, muxer_options={"live": "1"})


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_browser_recording_gets_rate_from_timestamps(tmp_path, suffix):
    times = [42, 79, 114, 144, 175, 200, 236, 270, 302]
    target, lost = convert_clip(write_live_recording(tmp_path / "a.webm", times), suffix)
    assert [round(1000 * frame.time) for frame in decode_frames(target)] == times
    with av.open(target) as container:
        stream = container.streams.video[0]
        assert 28 < float(stream.average_rate) < 34
        assert stream.codec_context.level <= 10  # H.264 needs level 1.3 for 1,000 frames a second.
    assert lost == []


def test_nominal_rate_survives_rounded_timestamps(tmp_path):
    rate = Fraction(30000, 1001)
    frames = [make_frame()] * 6
    times = [round(1000 * index / rate) for index in range(6)]
    target, _ = convert_clip(encode_clip(tmp_path / "a.mkv", frames, times, rate=rate))
    with av.open(target) as container:
        assert float(container.streams.video[0].average_rate) == pytest.approx(rate, abs=1e-3)


def set_block_time(path, old_time, new_time):
    """Patch the relative timestamp in the header of a WebM block that is not a keyframe."""
    header = b"\x81" + struct.pack(">hB", old_time, 0)
    return patch_bytes(path, header, 1, struct.pack(">h", new_time))


def test_repeated_timestamp_is_shifted_and_reported(tmp_path):
    source = set_block_time(encode_clip(tmp_path / "a.webm"), 80, 40)
    target, lost = convert_clip(source, ".mp4")
    assert [round(1000 * frame.time) for frame in decode_frames(target)] == [0, 40, 41, 120]
    assert lost == ["repeated timestamps"]


def test_timestamp_reset_is_rejected(tmp_path):
    source = set_block_time(encode_clip(tmp_path / "a.webm", [make_frame()] * 8), 280, 0)
    expect_rejection(source, "backwards, from 0.24 s to 0.00 s")


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_g711_audio_is_reencoded_and_reported(tmp_path, suffix):
    source = encode_clip(tmp_path / "a.mp4", audio="pcm_alaw", muxer="mov")
    target, lost = convert_clip(source, suffix)
    with av.open(target) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(samples) == pytest.approx(48000, abs=2048)
    assert abs(np.fft.rfft(samples, 48000)).argmax() == 440
    assert lost == ["the original encoding of audio stream 1"]
    assert convert_clip(source, ".mov")[1] == []


def test_overstated_duration_is_accepted(tmp_path):
    source = patch_bytes(
        encode_clip(tmp_path / "a.webm"), b"\x44\x89\x88", 3, struct.pack(">d", 9000)
    )
    with av.open(source) as container:
        assert container.duration == 9 * av.time_base
    target, lost = convert_clip(source)
    assert (len(decode_frames(target)), lost) == (4, [])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_truncation_at_last_frame_is_rejected(tmp_path, suffix):
    frames = [make_frame(seed=index) for index in range(8)]
    muxer_options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    source = encode_clip(tmp_path / f"a{suffix}", frames, muxer_options=muxer_options)
    with av.open(source) as container:
        last_offset = max(packet.pos for packet in container.demux() if packet.size)
    source.write_bytes(source.read_bytes()[:last_offset])
    expect_rejection(source, "truncated")


def test_truncation_within_movie_box_is_rejected(tmp_path):
    source = encode_clip(tmp_path / "a.mp4", audio="aac")
    content = source.read_bytes()
    source.write_bytes(content[: content.rindex(b"trak") - 4])  # The audio track is cut off.
    expect_rejection(source, "truncated")


def test_damage_between_clusters_is_rejected(tmp_path):
    frames = [make_frame(seed=index) for index in range(8)]
    source = encode_clip(
        tmp_path / "a.mkv", frames, gop_size=1, muxer_options={"cluster_time_limit": "50"}
    )
    content = source.read_bytes()
    offset = content.index(b"\x1f\x43\xb6\x75", len(content) // 2)
    source.write_bytes(content[:offset] + bytes(4) + content[offset + 4 :])
    expect_rejection(source, "damaged")


def test_interrupted_recording_is_converted_and_reported(tmp_path):
    source = write_live_recording(tmp_path / "a.webm", [0, 40, 80, 120])
    source.write_bytes(source.read_bytes()[:-10])
    target, lost = convert_clip(source)
    assert len(decode_frames(target)) == 3
    assert lost == ["the incomplete data of an interrupted recording"]


def test_oversized_frames_are_rejected_from_header(tmp_path):
    source = encode_clip(tmp_path / "a.mp4")
    patch_bytes(source, b"avc1", 28, struct.pack(">HH", 16000, 16000))
    expect_rejection(source, "16000x16000, exceeds the limit of 67 megapixels")


def test_hdr_tag_in_the_bitstream_is_rejected(tmp_path):
    source = encode_clip(tmp_path / "a.mov", [make_frame("yuv420p10le")] * 2, color_trc=18)
    expect_rejection(source, "HLG")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_truncation_in_the_middle_is_rejected(tmp_path, suffix):
    frames = [make_frame(seed=index) for index in range(40)]
    muxer_options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    source = encode_clip(tmp_path / f"a{suffix}", frames, muxer_options=muxer_options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    expect_rejection(source, source.name)


def test_missing_extra_error_names_the_extra(tmp_path, monkeypatch):
    source = encode_clip(tmp_path / "a.mkv")
    for name in [name for name in sys.modules if name.startswith("gcart_jax.image_io.video")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("gcart_jax.image_io.video")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(GcartError, match=r"gcart-jax\[video\]"):
        convert_clip(source)
