"""gcart_photo: its properties for any weights, and the behavior of its built-in weights."""

import io

import jax
import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gcart_jax
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.metrics import compute_psnr
from gcart_jax.enhancement.tone_checks import compute_tone_metrics, list_failed_checks
from tests.helpers.photos import convert_to_uint8, make_dark_photo, open_image

# The built-in weights were trained on none of scikit-image's photos.
ASTRONAUT = skimage.data.astronaut()
COFFEE = skimage.data.coffee()
GRAY_PHOTO = make_dark_photo()[..., :1].repeat(3, -1)


def create_random_enhancer(seed):
    built_in = gcart_jax.load_enhancer()
    rng = np.random.default_rng(seed)
    variables = jax.tree.map(
        lambda weight: np.float32(rng.normal(0, 0.3, weight.shape)), built_in.variables
    )
    return Enhancer(built_in.config, variables)


@pytest.fixture(scope="module")
def random_enhancers():
    return [create_random_enhancer(seed) for seed in range(6)]


def test_default_enhancer_is_gcart_photo():
    assert gcart_jax.load_enhancer().frontend == gcart_jax.frontend("gcart_photo")


def test_parameter_count_is_at_most_50_000():
    variables = gcart_jax.load_enhancer().variables
    assert sum(leaf.size for leaf in jax.tree.leaves(variables)) <= 50_000


def test_curves_are_monotonic_and_in_range_for_random_weights(random_enhancers):
    curves = np.stack([enhancer.curves(GRAY_PHOTO) for enhancer in random_enhancers])
    assert np.diff(curves).min() >= -1e-6
    assert 0 <= curves.min() <= curves.max() <= 1 + 1e-6
    assert abs(curves - np.linspace(0, 1, 256)).max() > 0.1  # They are not all the identity.


def test_gray_photo_stays_gray_for_random_weights(random_enhancers):
    for enhancer in random_enhancers:
        assert np.ptp(enhancer.enhance(GRAY_PHOTO), axis=-1).max() <= 1


@pytest.mark.parametrize("photo", [ASTRONAUT, COFFEE, np.full((40, 60, 3), 128, np.uint8)])
def test_well_exposed_or_blank_photo_is_unchanged(photo):
    assert_array_equal(gcart_jax.enhance(photo), photo)


def test_off_white_document_is_unchanged():
    document = np.full((300, 400, 3), 235, np.uint8)
    document[30:270:12, 40:360] = 20
    assert_array_equal(gcart_jax.enhance(document), document)


@pytest.mark.parametrize("corruption", ["underexposure", "overexposure"])
def test_exposure_error_is_corrected(corruption):
    photo = skimage.data.chelsea()
    corrupted = gcart_jax.corrupt(photo, corruption, 3)
    assert (
        compute_psnr(gcart_jax.enhance(corrupted), photo / 255)
        > compute_psnr(corrupted, photo / 255) + 2
    )


def test_night_sky_passes_tone_checks():
    photo = convert_to_uint8(0.6 * skimage.data.hubble_deep_field()[:400, :400] / 255)
    photo[250:, :] = convert_to_uint8(0.3 * COFFEE[100:250, 100:500] / 255)
    assert list_failed_checks(compute_tone_metrics(photo, gcart_jax.enhance(photo))) == []


def test_result_is_independent_of_resolution():
    photo = convert_to_uint8(0.3 * COFFEE / 255)
    upscaled_result = gcart_jax.enhance(photo.repeat(2, 0).repeat(2, 1), denoise=0)
    assert_allclose(upscaled_result[::2, ::2], gcart_jax.enhance(photo, denoise=0), atol=2)


@pytest.fixture(scope="module")
def results_by_denoise():
    """The results for a noisy JPEG with a vertical edge at column 131, at denoise 0, 1 and 2."""
    image = np.full((192, 256, 3), 0.05)
    image[:, 131:] = 0.12
    file = io.BytesIO()
    Image.fromarray(convert_to_uint8(image, 2)).save(file, "JPEG", quality=90)
    photo = np.array(open_image(file))
    return [gcart_jax.enhance(photo, denoise=denoise).astype(float) for denoise in (0, 1, 2)]


def measure_roughness(plane):
    return np.diff(plane[::8, 8:120:8], axis=1).std()


def test_luma_noise_decreases_with_denoise(results_by_denoise):
    disabled, default, doubled = (measure_roughness(image[..., 1]) for image in results_by_denoise)
    assert doubled < default < 0.6 * disabled


def test_denoising_removes_chroma_blotches(results_by_denoise):
    disabled, default, _ = (
        measure_roughness(image[..., 0] - image[..., 2]) for image in results_by_denoise
    )
    assert default < 0.5 * disabled


def test_denoising_preserves_edges(results_by_denoise):
    disabled, default, _ = ((image[:, 131] - image[:, 130]).mean() for image in results_by_denoise)
    assert default > 0.9 * disabled


def test_strength_0_returns_input():
    assert_array_equal(gcart_jax.enhance(make_dark_photo(), strength=0), make_dark_photo())


def test_strength_interpolates_between_input_and_result():
    photo = make_dark_photo()
    midpoint = (gcart_jax.enhance(photo) + photo.astype(float)) / 2
    assert_allclose(gcart_jax.enhance(photo, strength=0.5), midpoint, atol=0.5)
