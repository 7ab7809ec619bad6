"""`gcart enhance` on clips and on directories of numbered frames."""

from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from tests.helpers.clips import decode_frames, encode_rgb_clip
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_image,
)


def read_audio_packets(path):
    with av.open(path) as container:
        packets = [packet for packet in container.demux(audio=0) if packet.size]
        return [(bytes(packet), round(packet.pts * packet.time_base, 3)) for packet in packets]


def convert_to_rgb(frame):
    return frame.to_ndarray(format="rgb24").astype(int)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_enhanced_clip_keeps_timestamps_and_audio(run_cli, tmp_path, suffix):
    times = [0, 40, 50, 170, 200, 333, 400]
    audio = "libopus" if suffix == ".webm" else "aac"
    source = encode_rgb_clip(
        tmp_path / f"a{suffix}", [make_dark_photo()] * len(times), times=times, audio=audio
    )
    target = tmp_path / f"b{suffix}"
    run_cli("enhance", source, target)
    input_frames = decode_frames(source)
    output_frames = decode_frames(target)
    assert [frame.time for frame in output_frames] == [frame.time for frame in input_frames]
    assert convert_to_rgb(output_frames[-1]).mean() > 3 * convert_to_rgb(input_frames[-1]).mean()
    assert read_audio_packets(target) == read_audio_packets(source)


@pytest.mark.parametrize(("pixel_format", "color_range"), [("yuv420p10le", 1), ("yuv420p", 2)])
def test_reencoded_clip_keeps_tags_depth_and_colors(tmp_path, pixel_format, color_range):
    tags = {"colorspace": 1, "color_range": color_range, "color_primaries": 1, "color_trc": 1}
    frames = [convert_to_uint8(make_scene(96, 160) * np.linspace(0.05, 1, 160)[:, None])] * 3
    source = encode_rgb_clip(
        tmp_path / "a.mp4",
        frames,
        pixel_format,
        configure=lambda _, video: video.set_display_rotation(90),
        **tags,
    )
    target = tmp_path / "b.mp4"
    gcart_jax.enhance_files(source, target, "gamma_2.2", strength=0, exposure=-0.04)
    assert target.read_bytes() != source.read_bytes()
    expected = decode_frames(source)[0]
    actual = decode_frames(target)[0]
    assert {tag: getattr(actual, tag) for tag in tags} == tags
    assert (actual.format.name, actual.rotation, actual.width) == (expected.format.name, 90, 160)
    error = convert_to_rgb(actual) - 2 ** (-0.04 / 2.2) * convert_to_rgb(expected)
    assert abs(error.mean((0, 1))).max() < 1
    assert abs(error).mean() < 2.5


def test_strength_zero_copies_the_clip(tmp_path):
    source = encode_rgb_clip(tmp_path / "a.mp4", [make_dark_photo()] * 3)
    gcart_jax.enhance_files(source, tmp_path / "b.mp4", strength=0)
    assert (tmp_path / "b.mp4").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_default_method_copies_a_well_exposed_clip_with_fades(tmp_path, pixel_format):
    gains = [*np.linspace(0, 1, 8), *[1] * 12, *np.linspace(1, 0, 8)]
    frames = [convert_to_uint8(gain * make_scene(), noise=gain) for gain in gains]
    source = encode_rgb_clip(tmp_path / "a.mp4", frames, pixel_format)
    (result,) = gcart_jax.enhance_files(source, tmp_path / "b.mp4")
    assert result.action == "copied"
    assert (tmp_path / "b.mp4").read_bytes() == source.read_bytes()


@pytest.mark.parametrize(("black_level", "title_width"), [(4, 0), (0, 24)])
def test_well_exposed_clip_that_fades_to_a_blank_frame_is_copied(
    tmp_path, black_level, title_width
):
    gains = [1, 1, *np.linspace(1, 0, 12), *[0] * 30]
    frames = [
        convert_to_uint8(gain * make_scene() + (1 - gain) * black_level / 255) for gain in gains
    ]
    for frame in frames:
        frame[20:24, 16 : 16 + title_width] = 255
    source = encode_rgb_clip(tmp_path / "a.mp4", frames)
    (result,) = gcart_jax.enhance_files(source, tmp_path / "b.mp4")
    assert result.action == "copied"


def enhance_dark_clip(directory, gains, **arguments):
    """Return each output frame's mean level, for a dark scene that is multiplied by `gains`."""
    frames = [convert_to_uint8(0.2 * gain * make_scene()) for gain in gains]
    source = encode_rgb_clip(directory / "a.mp4", frames)
    gcart_jax.enhance_files(source, directory / "b.mp4", **arguments)
    return np.array([convert_to_rgb(frame).mean() for frame in decode_frames(directory / "b.mp4")])


@pytest.mark.parametrize("method", ["gcart_photo", "lantern"])
def test_fades_of_a_dark_clip_follow_the_input(tmp_path, method):
    ramp = np.linspace(0, 1, 21)
    means = enhance_dark_clip(tmp_path, [*ramp, *[1] * 10, *ramp[::-1]], method=method)
    assert means[25] > 60
    for fade in means[:21], means[:-22:-1]:
        assert fade[0] < 1
        assert np.diff(fade).min() > -0.5
        assert fade[10] < 0.8 * fade[20]
        assert fade[20] == pytest.approx(means[25], abs=3)


def test_dimming_that_does_not_reach_black_is_corrected(tmp_path):
    means = enhance_dark_clip(tmp_path, [*[2] * 5, *np.linspace(2, 0.7, 20), *[0.7] * 15])
    assert means[20:].min() > 0.75 * means[0]


def test_rejected_clip_prints_one_line_and_leaves_no_output(run_cli_expect_error, tmp_path):
    source = encode_rgb_clip(
        tmp_path / "a.mov", [make_dark_photo()] * 2, "yuv420p10le", color_trc=18
    )
    assert "HLG" in run_cli_expect_error("enhance", source, tmp_path / "b.mov")
    assert list(tmp_path.iterdir()) == [source]


def test_directory_may_mix_clips_and_photos(run_cli, tmp_path):
    encode_rgb_clip(tmp_path / "in" / "a.mkv", [make_dark_photo()] * 2)
    save_image(make_dark_photo(), tmp_path / "in" / "b.png")
    run_cli("enhance", tmp_path / "in", tmp_path / "out", "--method", "clahe", "--compare")
    assert decode_frames(tmp_path / "out" / "a.mkv")[0].width == 128
    assert (tmp_path / "out" / "b.png").exists()


def test_resumed_sequence_equals_a_stream_in_numeric_order(run_cli, tmp_path):
    frames = {
        f"f{8 + index}.png": convert_to_uint8((0.1 + 0.03 * index) * make_scene())
        for index in range(4)
    }
    for name, frame in frames.items():
        save_image(frame, tmp_path / "in" / name)
    command = "enhance", tmp_path / "in", tmp_path / "out", "--sequence"
    run_cli(*command)
    (tmp_path / "out" / "f11.png").unlink()
    run_cli(*command)
    stream = gcart_jax.stream()
    for name, frame in frames.items():
        assert_array_equal(open_image(tmp_path / "out" / name), stream(frame))


@pytest.mark.parametrize("method", ["gamma_2.2", "gcart_plus"])
def test_exported_3d_lut_matches_the_enhancer_in_ffmpeg(run_cli, tmp_path, method):
    photo = convert_to_uint8(0.5 * make_scene())
    table = tmp_path / "a.cube"
    image = save_image(photo, tmp_path / "a.png")
    run_cli("export", "--method", method, "--image", image, "--lut", "3d", "--out", table)
    graph = av.filter.Graph()
    size = {"width": 64, "height": 48}
    source = graph.add_buffer(**size, format="rgb24", time_base=Fraction(1, 25))
    graph.link_nodes(
        source, graph.add("lut3d", file=str(table)), graph.add("buffersink")
    ).configure()
    graph.vpush(av.VideoFrame.from_ndarray(photo))
    assert_allclose(convert_to_rgb(graph.vpull()), gcart_jax.enhance(photo, method), atol=2)
