"""gcart_photo's limits, as properties that hold for random weights and for the built-in ones."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from gcart_jax.errors import ConfigError
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.photos import convert_to_uint8

COFFEE = skimage.data.coffee()[::3, ::3] / 255
SHAPE = COFFEE.shape


def configure(enhancer, **settings):
    return replace(enhancer, config=replace(enhancer.config, **settings))


def randomize_weights(enhancer, seed):
    """Return random weights whose gate is open. Even seeds brighten, and odd ones darken."""
    rng = np.random.default_rng(seed)
    variables = jax.tree.map(
        lambda weight: np.float32(rng.normal(0, 0.05 * (1 + seed // 2), weight.shape)),
        enhancer.variables,
    )
    for bias in jax.tree.leaves(variables):
        if bias.shape == (12,):  # The global outputs, which start with the gate and the gain.
            bias[:2] = 50, (-1) ** seed * 8
    return replace(enhancer, variables=variables)


@pytest.fixture(scope="module")
def built_in():
    return configure(gcart_jax.load_enhancer(), denoise=0.0)


@pytest.fixture(scope="module")
def enhancers(built_in):
    return [built_in, *(randomize_weights(built_in, seed) for seed in range(8))]


def enhance_with_all(enhancers, photo):
    return np.stack([enhancer.enhance(photo) for enhancer in enhancers]).astype(float)


def make_night_photo(sky_color):
    photo = convert_to_uint8(0.45 * COFFEE)
    photo[:50] = sky_color + np.random.default_rng(0).integers(0, 2, (50, SHAPE[1], 3))
    return photo


def make_backlit_photo():
    photo = COFFEE.copy()
    photo[50:] *= 0.25
    photo[:50] = 0.85 + 0.1 * photo[:50]
    return convert_to_uint8(photo)


def test_lens_cap_stays_dark(enhancers):
    lens_cap = np.random.default_rng(0).poisson(1.5, (512, 512, 3)).astype(np.uint8)
    assert enhance_with_all(enhancers, lens_cap).mean((1, 2, 3)).max() < 20


def test_gain_is_bounded_by_headroom(enhancers):
    def measure_max_gain(photo):
        return enhance_with_all(enhancers, photo)[:, 20:].mean((1, 2, 3)).max() / photo[20:].mean()

    photo = convert_to_uint8(0.1 * COFFEE)
    unlit_gain = measure_max_gain(photo)
    photo[:20] = convert_to_uint8(0.8 + 0.2 * COFFEE[:20])
    assert measure_max_gain(photo) < 0.6 * unlit_gain


def make_lamplit_photo(mean_level):
    """Return a photo under orange light, with a lamp that covers 3% of it."""
    photo = COFFEE * [1, 0.6, 0.3]
    photo *= mean_level / photo.mean()
    photo[10:35, 20:52] = 1, 0.9, 0.7
    return convert_to_uint8(photo)


def test_dark_lamplit_scene_gets_a_moderate_lift(enhancers):
    photo = make_lamplit_photo(0.07)
    lifts = enhance_with_all(enhancers, photo).mean((1, 2, 3)) / photo.mean()
    assert lifts[0] > 1.4
    assert lifts.max() < 2.2


def test_legible_lamplit_scene_is_unchanged(enhancers):
    photo = make_lamplit_photo(0.18)
    assert (enhance_with_all(enhancers, photo) == photo).all()


@pytest.mark.parametrize("side", [35, 52, 64])
def test_moon_is_not_washed_out(enhancers, side):
    photo = np.ones(SHAPE, np.uint8)
    photo[30 : 30 + side, 60 : 60 + side] = 160
    photo += np.random.default_rng(0).integers(0, 3, SHAPE, np.uint8)
    assert enhance_with_all(enhancers, photo)[:, 47, 77].max() < 190


def test_small_lamp_bounds_the_lift_of_its_sky(enhancers):
    photo = convert_to_uint8(0.03 * COFFEE + 0.01)
    photo[60:73, 90:106] = 255, 220, 150
    assert enhance_with_all(enhancers, photo).mean((1, 2, 3)).max() < 6 * photo.mean()


def test_shadows_lifts_lamplit_scene(built_in):
    photo = make_lamplit_photo(0.18)
    assert configure(built_in, shadows=1.0).enhance(photo).mean() > 1.3 * photo.mean()


@pytest.mark.parametrize("sky_color", [(0, 0, 0), (3, 3, 3), (2, 1, 6), (6, 3, 1)])
def test_black_stays_black_and_neutral(enhancers, sky_color):
    photo = make_night_photo(sky_color)
    results = enhance_with_all(enhancers, photo)
    assert results[:, 50:].mean((1, 2, 3)).max() > 2 * photo[50:].mean()
    skies = results[:, :50].mean((1, 2))
    assert skies.max() < 28
    assert np.ptp(skies, axis=1).max() < np.ptp(sky_color) + 5


def test_color_at_quantization_floor_is_not_amplified(enhancers):
    photo = convert_to_uint8(0.15 * COFFEE + 0.02)
    photo[60:64, 60:64] = 1, 0, 2
    results = enhance_with_all(enhancers, photo)
    assert results.mean((1, 2, 3)).max() > 5 * photo.mean()
    assert np.ptp(results[:, 62, 62], axis=1).max() <= 6


@pytest.mark.parametrize(("scale", "offset"), [(0.3, 0), (0.6, 0.1), (0.25, 0.65)])
def test_no_pixel_is_darkened_unless_overexposed(enhancers, scale, offset):
    photo = convert_to_uint8(scale * COFFEE + offset)
    assert (enhance_with_all(enhancers, photo) >= photo).all()


def test_page_with_clipped_margin_is_not_darkened(enhancers):
    page = np.broadcast_to(np.linspace(0.8, 1.05, SHAPE[1])[:, None], SHAPE).copy()
    page[::10, 20:120] = 0.1
    page = convert_to_uint8(page, noise=2)
    assert (enhance_with_all(enhancers, page) >= page).all()


def test_overexposed_photo_can_be_darkened(enhancers):
    photo = convert_to_uint8(2.5 * COFFEE + 0.2)
    assert enhance_with_all(enhancers, photo).mean((1, 2, 3)).min() < photo.mean() - 10


@pytest.mark.parametrize("width", [128, 199])
def test_mirror_image_gets_same_correction(enhancers, width):
    photo = convert_to_uint8(0.3 * COFFEE[:, :width])
    mirrored = enhance_with_all(enhancers, photo[:, ::-1])
    assert_allclose(mirrored[:, :, ::-1], enhance_with_all(enhancers, photo), atol=1)


@pytest.mark.parametrize(("background", "text"), [(0, 200), (30, 220), (255, 0)])
def test_screenshot_is_unchanged(enhancers, background, text):
    screenshot = np.full(SHAPE, background, np.uint8)
    screenshot[np.random.default_rng(0).random(SHAPE[:2]) < 0.06] = text
    assert (enhance_with_all(enhancers, screenshot) == screenshot).all()


def test_small_photo_with_sharp_edges_is_not_a_graphic(built_in):
    photo = convert_to_uint8(0.55 * np.random.default_rng(0).random((32, 32, 1)).repeat(3, -1) ** 3)
    assert built_in.enhance(photo).mean() > 1.3 * photo.mean()


def test_shadows_lifts_backlit_subject(built_in):
    photo = make_backlit_photo()
    default = built_in.enhance(photo)
    lifted = configure(built_in, shadows=1.0).enhance(photo)
    assert lifted[70:].mean() > default[70:].mean() + 15
    assert abs(lifted[:30].mean() - photo[:30].mean()) < 20


def test_max_gain_caps_every_pixel(built_in):
    photo = convert_to_uint8(0.15 * COFFEE)
    result = configure(built_in, max_gain=2.0).enhance(photo)
    assert (result <= 2 * photo).all()
    assert result.mean() > 1.5 * photo.mean()


def test_max_gain_1_returns_dark_photo(built_in):
    photo = convert_to_uint8(0.15 * COFFEE)
    assert_array_equal(configure(built_in, max_gain=1.0).enhance(photo), photo)


def test_shadows_needs_limits(built_in):
    with pytest.raises(ConfigError, match="shadows"):
        configure(built_in, shadows=0.5, limits=False)


def test_format_2_weights_keep_their_output():
    stem = REPOSITORY_ROOT / "tests" / "stored" / "format2-gcart-photo"
    stored = np.load(stem.with_suffix(".npz"))
    result = gcart_jax.enhance(stored["input"], stem.with_suffix(".safetensors"))
    assert_allclose(result.astype(int), stored["output"], atol=1)
