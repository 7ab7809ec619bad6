"""The temporal behavior of `gcart_jax.stream` with the built-in enhancers."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.enhancement.postprocess import Postprocess
from gcart_jax.enhancement.stream import FrameStream
from gcart_jax.errors import ConfigError, GcartError
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.photos import convert_to_uint8, make_dark_photo, make_scene

LETTERBOX = ((16, 16), (0, 0), (0, 0))


@pytest.mark.parametrize("method", ["gcart_photo", "guard", "lantern", "he", "gcart_plus"])
def test_blinking_lamp_does_not_affect_the_rest_of_a_pan(method):
    panorama = make_dark_photo(96, 200)
    stream = gcart_jax.stream(method)
    means = []
    for index in range(45):
        frame = panorama[:, index : index + 128].copy()
        if index // 5 % 2:
            frame[:20, :20] = 255
        means.append(stream(frame)[40:, 90 - index : 125 - index].mean())
    assert abs(np.diff(means)).max() < 2


@pytest.mark.parametrize("method", ["gcart_photo", "lantern"])
class TestIlluminationStep:
    dim_frame = convert_to_uint8(0.25 * make_scene(96, 128))
    dark_frame = convert_to_uint8(0.1 * make_scene(96, 128))

    def run_darkening_stream(self, method):
        """Return a stream after one dim frame and a second of dark ones, and their mean outputs."""
        stream = gcart_jax.stream(method)
        stream(self.dim_frame)
        return stream, [stream(self.dark_frame).mean() for _ in range(30)]

    def test_first_frame_is_enhanced_as_a_photo(self, method):
        expected = gcart_jax.enhance(self.dim_frame, method)
        assert_array_equal(gcart_jax.stream(method)(self.dim_frame), expected)

    def test_curves_converge_within_a_second_of_darkening(self, method):
        _, means = self.run_darkening_stream(method)
        expected = gcart_jax.enhance(self.dark_frame, method).mean()
        assert abs(means[0] - expected) > 15
        assert abs(means[-1] - expected) < 2

    def test_curves_follow_a_brightening_immediately(self, method):
        stream, _ = self.run_darkening_stream(method)
        assert_allclose(stream(self.dim_frame), gcart_jax.enhance(self.dim_frame, method), atol=1)

    def test_cut_resets_the_curves(self, method):
        stream, _ = self.run_darkening_stream(method)
        stream(self.dim_frame)
        new_shot = convert_to_uint8(0.3 * make_scene(96, 128, seed=5))
        assert_array_equal(stream(new_shot), gcart_jax.enhance(new_shot, method))


def test_gradual_change_is_tracked_smoothly():
    stream = gcart_jax.stream(fps=30)
    frames = [convert_to_uint8(0.1 * 1.004**index * make_scene()) for index in range(150)]
    means = [stream(frame).mean() for frame in [*frames, *frames[-1:] * 200]]
    assert abs(np.diff(means)).max() < 2
    assert means[-1] == pytest.approx(gcart_jax.enhance(frames[-1]).mean(), abs=1)


def test_frame_with_nan_is_rejected_without_affecting_the_state():
    stream = gcart_jax.stream()
    frame = convert_to_uint8(0.18 * make_scene())
    expected = stream(frame).mean()
    invalid_frame = frame / 255
    invalid_frame[0, 0, 0] = np.nan
    with pytest.raises(GcartError, match=r"\[0, 1\]"):
        stream(invalid_frame)
    assert stream(frame).mean() == pytest.approx(expected, abs=1)


def test_bars_found_during_a_fade_in_persist_through_a_fade_out():
    stream = gcart_jax.stream("gamma_2.2")
    frames = [
        np.pad(convert_to_uint8(gain * make_scene()), LETTERBOX) for gain in np.linspace(0, 0.5, 20)
    ]
    for frame in frames:
        frame[:16] = frame[-16:] = 1
    outputs = [stream(frame) for frame in [*frames, *frames[:0:-1]]]
    assert [output[:16].max() for output in outputs[15:]] == [1] * 24


def test_fade_from_black_does_not_flash():
    stream = gcart_jax.stream()
    image = 0.12 * make_scene(96, 128)
    means = [stream(convert_to_uint8(min(index / 60, 1) * image)).mean() for index in range(90)]
    assert max(means[:10]) < means[-1] / 2
    assert np.diff(means).max() < 10


@pytest.mark.parametrize("method", ["gcart_photo", "lantern"])
@pytest.mark.parametrize("frame_count", [15, 90])
def test_fade_to_black_follows_the_input(method, frame_count):
    stream = gcart_jax.stream(method)
    gains = [1, 1, *np.linspace(1, 0, frame_count)]
    means = [stream(convert_to_uint8(0.12 * gain * make_scene())).mean() for gain in gains]
    assert means[0] > 45
    assert np.diff(means).max() < 0.5
    assert means[2 + frame_count // 2] < 0.8 * means[0]
    assert means[-1] == 0


@pytest.mark.parametrize("brightness", [0.2, 1])
def test_fade_from_black_rises_monotonically_to_the_full_correction(brightness):
    stream = gcart_jax.stream()
    frames = [
        convert_to_uint8(brightness * min(index / 30, 1) * make_scene()) for index in range(60)
    ]
    means = [stream(frame).mean() for frame in frames]
    assert np.diff(means).min() > -0.5
    assert means[15] < 0.6 * means[-1]
    assert means[-1] == pytest.approx(gcart_jax.enhance(frames[-1]).mean(), abs=2)


@pytest.mark.parametrize(("black_level", "title_width"), [(4, 0), (0, 24)])
def test_blank_end_of_a_fade_is_not_corrected(black_level, title_width):
    stream = gcart_jax.stream("gamma_2.2")
    for gain in [1, 1, *np.linspace(1, 0, 20), *[0] * 30]:
        frame = convert_to_uint8(gain * make_scene() + (1 - gain) * black_level / 255)
        frame[20:24, 16 : 16 + title_width] = 200
        output = stream(frame)
    assert_array_equal(output, frame)


def test_dimming_is_corrected_once_it_stops():
    stream = gcart_jax.stream()
    gains = [*np.linspace(0.5, 0.15, 45), *[0.15] * 30]
    frames = [convert_to_uint8(gain * make_scene()) for gain in gains]
    means = [stream(frame).mean() for frame in frames]
    assert means[-1] == pytest.approx(gcart_jax.enhance(frames[-1]).mean(), abs=3)


def test_stream_measures_light_at_enhancer_bit_depth():
    enhancer = replace(gcart_jax.load_enhancer("gamma_2.2"), bit_depth=BitDepth(12))
    frame = np.rint(4095 * 0.05 * make_scene()).astype(np.uint16)  # Black, on a 16-bit scale.
    assert_array_equal(FrameStream(enhancer, Postprocess())(frame), enhancer.enhance(frame))


def test_lamp_over_half_of_the_frame_is_not_a_cut():
    stream = gcart_jax.stream()
    unlit = 0.1 * make_scene(96, 128)
    lit = unlit * np.where(np.arange(128) < 64, 4, 1)[:, None]
    frames = (convert_to_uint8(lit if index // 5 % 2 else unlit) for index in range(30))
    assert abs(np.diff([stream(frame)[:, 80:].mean() for frame in frames])).max() < 2


def test_subtitle_in_a_bar_does_not_affect_the_curves():
    stream = gcart_jax.stream()
    frame = np.pad(convert_to_uint8(0.2 * make_scene()), LETTERBOX)
    expected = stream(frame)
    subtitled_frame = frame.copy()
    subtitled_frame[-8:-5, 20:44] = 255
    for _ in range(10):
        stream(subtitled_frame)
    assert_array_equal(stream(frame), expected)


def test_nan_time_is_rejected():
    with pytest.raises(ConfigError, match=r"time .* nan"):
        gcart_jax.stream()(make_dark_photo(), time=np.nan)


def test_repeated_time_advances_by_one_frame_interval():
    stream = gcart_jax.stream()
    stream(convert_to_uint8(0.2 * make_scene()), time=0)
    frame = convert_to_uint8(0.1 * make_scene())
    outputs = [stream(frame, time=0) for _ in range(30)]
    assert outputs[-1].mean() == pytest.approx(gcart_jax.enhance(frame).mean(), abs=2)


def test_cut_is_detected_between_black_bars():
    stream = gcart_jax.stream()
    pillarbox = ((0, 0), (52, 52), (0, 0))
    stream(np.pad(convert_to_uint8(0.3 * make_scene(72, 48, seed=3)), pillarbox))
    new_shot = np.pad(convert_to_uint8(0.1 * make_scene(72, 48, seed=1)), pillarbox)
    assert_array_equal(stream(new_shot), gcart_jax.enhance(new_shot))


def test_camera_example_enhances_bgr_frames():
    example = runpy.run_path(str(REPOSITORY_ROOT / "examples" / "camera.py"))
    (frame,) = example["enhance_frames"]([make_dark_photo()[..., ::-1]])
    assert_array_equal(frame[..., ::-1], gcart_jax.enhance(make_dark_photo()))
