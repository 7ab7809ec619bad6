"""`--quality`, `--shadows` and `--max_gain` reach the encoders and the method."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax.errors import ConfigError
from tests.helpers.clips import decode_frames, encode_rgb_clip
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_image,
)


def encode_at_quality(source, suffix, quality):
    target = source.with_name(f"{quality}{suffix}")
    gcart_jax.enhance_files(source, target, "gamma_2.2", quality=quality)
    return target


@pytest.mark.parametrize(("suffix", "default"), [(".jpg", 95), (".webp", 95), (".avif", 90)])
def test_quality_sets_the_photo_encoder(tmp_path, suffix, default):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    low, explicit, implicit, high = (
        encode_at_quality(source, suffix, quality).read_bytes()
        for quality in (1, default, None, 100)
    )
    assert explicit == implicit
    assert len(low) < len(implicit) < len(high)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp", ".gif"])
def test_quality_does_not_affect_other_formats(tmp_path, suffix):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    low, default = (encode_at_quality(source, suffix, quality) for quality in (1, None))
    assert low.read_bytes() == default.read_bytes()


@pytest.mark.parametrize(
    ("encoder", "suffix"), [("libx264", ".mp4"), ("libx265", ".mp4"), ("libvpx-vp9", ".webm")]
)
def test_quality_sets_the_video_encoder(tmp_path, encoder, suffix):
    frames = [make_dark_photo(seed=seed) for seed in range(2)]
    source = encode_rgb_clip(tmp_path / f"a{suffix}", frames, encoder=encoder)
    low, explicit, implicit, high = (
        encode_at_quality(source, suffix, quality) for quality in (1, 90, None, 100)
    )
    assert_array_equal(*(decode_frames(path)[1].to_ndarray() for path in (explicit, implicit)))
    assert low.stat().st_size < implicit.stat().st_size < high.stat().st_size


@pytest.mark.parametrize("quality", [0, 101, 0.9, True, "90"])
def test_invalid_quality_is_rejected(tmp_path, quality):
    source = save_image(make_dark_photo(), tmp_path / "a.png")
    with pytest.raises(ConfigError, match="quality must be an integer from 1 to 100"):
        encode_at_quality(source, ".jpg", quality)


def test_flags_match_the_python_arguments(run_cli, tmp_path):
    backlit = 1.3 * make_scene().clip(0, 0.75)
    backlit[12:, 16:40] *= 0.12
    backlit = convert_to_uint8(backlit)
    source = save_image(backlit, tmp_path / "a.png")
    flags = "--shadows", 1, "--max_gain", 1.5, "--denoise", 0
    run_cli("enhance", source, tmp_path / "b.png", *flags)
    actual = np.asarray(open_image(tmp_path / "b.png"))
    settings = {"shadows": 1, "max_gain": 1.5, "denoise": 0}
    assert_array_equal(actual, gcart_jax.enhance(backlit, **settings))
    assert_array_equal(actual, gcart_jax.stream(**settings)(backlit))
    assert actual[12:, 16:40].mean() > 1.2 * backlit[12:, 16:40].mean()
    assert (actual <= 1.5 * backlit + 1).all()


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("he", {"shadows": 0.5}, "has no shadows setting"),
        ("he", {"max_gain": 2}, "has no max_gain setting"),
        ("gcart_photo", {"shadows": 2}, "shadows must be at most 1"),
        ("gcart_photo", {"max_gain": 0.5}, "max_gain must be at least 1"),
    ],
)
def test_invalid_method_setting_is_rejected(method, settings, message):
    with pytest.raises(ConfigError, match=message):
        gcart_jax.enhance(make_dark_photo(), method, **settings)
