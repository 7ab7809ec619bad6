"""`--same_as` gives every photo and frame the correction of one reference photo."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from gcart_jax.errors import ConfigError, GcartError, OutputConflictError
from tests.helpers.clips import decode_frames, encode_rgb_clip
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_image,
)

# Its lighting is uneven, so that the cells of a grid of curves differ.
REFERENCE = convert_to_uint8(make_scene() * np.linspace(0.04, 0.35, 64)[:, None])
PATCH_COLOR = 24, 20, 18


@pytest.mark.parametrize("method", ["gcart_photo", "guard", "lantern", "cone", "clahe", "he"])
def test_equal_colors_get_equal_outputs_at_any_position_and_size(method):
    first = convert_to_uint8(0.08 * make_scene(80, 96, seed=1))
    second = convert_to_uint8(0.5 * make_scene(96, 128, seed=2))
    first[:40, :40] = second[-40:, -40:] = PATCH_COLOR
    enhancer = gcart_jax.load_enhancer(method)

    def enhance_patches(enhancer):
        return np.int16([enhancer.enhance(first)[20, 20], enhancer.enhance(second)[-20, -20]])

    assert np.ptp(enhance_patches(enhancer), axis=0).max() > 3
    shared_patches = enhance_patches(enhancer.with_reference(REFERENCE))
    assert_array_equal(*shared_patches)
    assert shared_patches.sum(1).min() > sum(PATCH_COLOR) + 10


@pytest.mark.parametrize("method", ["lantern", "he"])
def test_reference_keeps_its_own_result_with_a_global_curve(method):
    actual = gcart_jax.enhance(REFERENCE, method, same_as=REFERENCE)
    assert_array_equal(actual, gcart_jax.enhance(REFERENCE, method))


@pytest.mark.parametrize("method", ["gcart_photo", "lantern"])
def test_each_photo_keeps_its_own_noise_estimate(method):
    gray = np.full((48, 64, 3), 0.08)
    noisy = convert_to_uint8(gray, noise=3)
    scene = 0.16 * make_scene()
    references = convert_to_uint8(scene), convert_to_uint8(scene, noise=3)
    deviations = [gcart_jax.enhance(noisy, method, same_as=photo).std() for photo in references]
    assert deviations[0] == pytest.approx(deviations[1], rel=0.15)


def test_large_batch_shares_the_correction():
    batch = np.stack([make_dark_photo(8, 8, seed) for seed in range(32)])
    actual = gcart_jax.enhance(batch, "he", same_as=REFERENCE)
    assert_array_equal(actual[5], gcart_jax.enhance(batch[5], "he", same_as=REFERENCE))


def test_stream_applies_one_fixed_correction():
    stream = gcart_jax.stream(same_as=REFERENCE, denoise=0)
    for gain in 0, 0.03, 0.3, 0.1:
        frame = convert_to_uint8(gain * make_scene())
        assert_array_equal(stream(frame), gcart_jax.enhance(frame, same_as=REFERENCE, denoise=0))


def test_command_shares_the_correction_between_photos_and_clips(run_cli, tmp_path):
    photo = convert_to_uint8(0.1 * make_scene(seed=1))
    reference = save_image(REFERENCE, tmp_path / "in" / "reference.png")
    save_image(photo, tmp_path / "in" / "a.png")
    encode_rgb_clip(tmp_path / "in" / "b.mp4", [photo] * 2, "yuv444p")
    run_cli("enhance", tmp_path / "in", tmp_path / "out", "--same_as", reference)
    expected = gcart_jax.enhance(photo, same_as=REFERENCE)
    assert abs(expected.mean() - gcart_jax.enhance(photo).mean()) > 10
    assert_array_equal(open_image(tmp_path / "out" / "a.png"), expected)
    frame = decode_frames(tmp_path / "out" / "b.mp4")[-1].to_ndarray(format="rgb24")
    assert_allclose(frame.mean(), expected.mean(), atol=3)


@pytest.mark.parametrize("method", ["gamma_2.2", "zero_dce"])
def test_method_without_fitted_statistics_is_rejected(method):
    with pytest.raises(ConfigError, match="same_as needs a method that is fitted"):
        gcart_jax.enhance(REFERENCE, method, same_as=REFERENCE)


@pytest.mark.parametrize("reference", ["missing.png", REFERENCE[None], REFERENCE.astype(float)])
def test_invalid_reference_is_rejected(reference):
    with pytest.raises(GcartError, match="Invalid same_as photo"):
        gcart_jax.enhance(REFERENCE, "he", same_as=reference)


def test_reference_is_never_overwritten(tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    reference = save_image(REFERENCE, tmp_path / "b.png")
    with pytest.raises(OutputConflictError, match="same_as"):
        gcart_jax.enhance_files(source, reference, overwrite=True, same_as=reference)


def test_reference_that_needs_no_correction_is_named_as_the_reason(run_cli, tmp_path):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    reference = save_image(convert_to_uint8(make_scene()), tmp_path / "reference.png")
    arguments = "enhance", source, tmp_path / "b.png", "--same_as"
    message = "The same_as photo needs no correction."
    assert message not in run_cli(*arguments, source, "--strength", 0, "--dry_run")
    assert message in run_cli(*arguments, reference, "--dry_run")
    assert message in run_cli(*arguments, reference)
