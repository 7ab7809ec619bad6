"""Which frames of a clip belong to a fade, given their levels."""

import numpy as np
import pytest

from gcart_jax.enhancement.clip_fades import generate_fade_states
from gcart_jax.image_io.frame_levels import FrameLevels
from gcart_jax.image_io.video import scan_clip
from tests.helpers.clips import encode_clip, make_frame, view_planes

PICTURE = np.linspace(0.4, 1.6, 100)  # Its mean is 1.
TITLE = 255 * (np.arange(100) < 3)
FADE_OUT_GAINS = [*[1] * 10, *np.linspace(1, 0, 30), *[0] * 50]


def compute_states(thumbnails):
    levels = [FrameLevels.from_thumbnail(thumbnail / 255) for thumbnail in thumbnails]
    return list(generate_fade_states(np.arange(len(levels)) / 25, levels, lambda index: index))


def classify_frames(levels):
    """Return the indices of the frozen frames, and those of the frames that are read ahead."""
    states = compute_states([level * PICTURE for level in levels])
    frozen = [index for index, state in enumerate(states) if state.is_frozen]
    return frozen, [state.reference_frame for state in states if state.reference_frame is not None]


@pytest.mark.parametrize("frame_count", [5, 50, 500])
def test_fade_out_is_frozen_from_its_start(frame_count):
    frozen, references = classify_frames([100] * 20 + [*np.linspace(100, 0, frame_count), 0, 0])
    assert frozen == list(range(21, 22 + frame_count))
    assert references == []


def test_dip_to_black_reads_the_end_of_its_fade_in():
    levels = [90] * 10 + [60, 30, 10, 0, 0, 10, 20, 30] + [40] * 10
    assert classify_frames(levels) == (list(range(10, 18)), [18])


def test_fade_may_reach_black_outside_the_clip():
    assert classify_frames([100] * 10 + [80, 60, 40, 20]) == ([10, 11, 12, 13], [])


def test_fade_in_does_not_read_past_a_cut():
    levels = [*range(0, 21, 2), 20, 20] + [150] * 10
    assert classify_frames(levels) == (list(range(10)), [10])


@pytest.mark.parametrize("direction", [1, -1], ids=["out", "in"])
@pytest.mark.parametrize("black", [4, 16, TITLE], ids=["level 4", "level 16", "title"])
def test_blank_frames_are_black(black, direction):
    thumbnails = [gain * 100 * PICTURE + (1 - gain) * black for gain in FADE_OUT_GAINS]
    states = compute_states(thumbnails[::direction])[::direction]
    assert [state.is_frozen for state in states] == [False] * 11 + [True] * 79
    assert [states[20].strength, states[-1].strength] == pytest.approx([1, 0])


def test_brief_dip_is_black_relative_to_its_bright_end():
    ramp = np.linspace(100, 4, 100)
    assert classify_frames([*ramp, *ramp[-2::-1]]) == (list(range(1, 198)), [198])


def test_picture_with_a_black_median_is_corrected_and_fades():
    picture = 30 * PICTURE * (np.arange(100) > 60)
    states = compute_states([gain * picture for gain in FADE_OUT_GAINS])
    assert (states[0].strength, states[0].is_frozen, states[20].is_frozen) == (1, False, True)


@pytest.mark.parametrize(
    "levels",
    [
        [*np.linspace(100, 10, 30), *[10] * 10],
        [*np.linspace(100, 4, 30), *[4] * 50],
        [*np.linspace(20, 4, 30), *np.linspace(4, 20, 30)],
        [80] * 5 + [0] * 5 + [30] * 5,
        [1, 2, 2.5, 3, 3],
        [0],
    ],
    ids=[
        "dimming",
        "lasting dark picture",
        "dip in a dark scene",
        "cuts through black",
        "nearly black scene",
        "one frame",
    ],
)
def test_other_changes_are_not_fades(levels):
    assert classify_frames(levels) == ([], [])


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le", "gray"])
@pytest.mark.parametrize(("color_range", "expected"), [(1, 0), (2, 16 / 255)])
def test_scan_measures_levels_in_the_range_of_the_clip(
    tmp_path, pixel_format, color_range, expected
):
    frame = make_frame(pixel_format)
    view_planes(frame)[0][:] = 16 << frame.format.components[0].bits - 8
    path = encode_clip(tmp_path / "a.mp4", [frame] * 2, encoder="libx265", color_range=color_range)
    assert scan_clip(path, lambda _: None).levels == [pytest.approx([expected] * 3, abs=0.002)] * 2
