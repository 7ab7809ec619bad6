"""A photo that is processed in tiles matches the photo processed whole."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcart_jax
from gcart_jax.enhancement.tiling import global_curve, subtiles, tiler
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.enhancement.tiling.whole_image import enhance_batch
from gcart_jax.frontends.base import GlobalCurve
from gcart_jax.runtime.batching import get_tile_pixel_count
from gcart_jax.runtime.hardware import is_cpu_backend
from tests.helpers.frontend_cases import FRONTENDS_BY_NAME, create_random_variables
from tests.helpers.photos import make_dark_photo

GLOBAL_CURVE_NAMES = [
    name for name, frontend in FRONTENDS_BY_NAME.items() if isinstance(frontend, GlobalCurve)
]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "uint8") for name in GLOBAL_CURVE_NAMES),
        ("mini_zero_dce", "float32"),
        ("mini_zero_dce_pp", "uint8"),
        ("gcart", "uint16"),
        ("gcart", "float32"),
    ],
)
def test_small_tiles_match_whole_and_batched_images(monkeypatch, name, dtype):
    photos = np.random.default_rng(0).beta(2, 4, (2, 37, 53, 3)) * [1.2, 1, 0.5]
    white = 1 if dtype == "float32" else np.iinfo(dtype).max
    photos = (photos - 0.1 if white == 1 else white * photos.clip(0, 1)).astype(dtype)
    frontend = FRONTENDS_BY_NAME[name]
    variables = create_random_variables(frontend, std=1 / 10 if "mini" in name else 1 / 3)
    # `enhance_images` sends 32 images to `enhance_batch` too, so both share one compilation.
    batch = photos.repeat(16, axis=0)
    whole = np.asarray(enhance_batch(frontend, variables, batch))[::16]
    batched = enhance_images(frontend, variables, batch)[::16]

    for module in (tiler, global_curve):
        monkeypatch.setattr(module, get_tile_pixel_count.__name__, lambda: 256)
    tiled = enhance_images(frontend, variables, photos)

    assert tiled.dtype == dtype
    tolerance = 2e-5 if dtype == "float32" else 2e-5 + 1 / white
    for expected in (whole, batched):
        assert_allclose(tiled / white, expected / white, rtol=0, atol=tolerance)
        assert abs(tiled / white - expected / white).mean() < 2e-5


@pytest.mark.parametrize("method", ["gcart_photo", "guard", "lantern", "cone", "zero_dce", "clahe"])
def test_tiles_have_no_seams(method):
    enhancer = gcart_jax.load_enhancer(method)
    photo = np.float32(make_dark_photo(100, 141) / 255)
    whole = np.asarray(jax.jit(lambda images: enhancer(images).images)(photo[None]))[0]
    difference = abs(enhancer.enhance(photo) - whole)
    assert difference.max() < (1.01 / 255 if method == "clahe" else 2e-4)
    assert difference.mean() < 2e-5


@pytest.fixture(scope="module", params=["gcart_photo", "guard", "clahe"])
def masked_case(request):
    """An enhancer, a photo of several tiles, its mask, and the result of processing it whole."""
    enhancer = gcart_jax.load_enhancer(request.param)
    photo = make_dark_photo(563, 1001)
    mask = np.ones(photo.shape[:2], bool)
    mask[250:300, 930:] = False
    whole = jax.jit(lambda *arguments: enhancer(*arguments).images)(photo[None] / 255, mask[None])
    return enhancer, photo, mask, 255 * np.asarray(whole)[0].clip(0, 1)


@pytest.mark.parametrize("uses_cpu_layout", [True, False])
def test_subtiles_have_no_seams_around_mask(monkeypatch, masked_case, uses_cpu_layout):
    monkeypatch.setattr(subtiles, is_cpu_backend.__name__, lambda: uses_cpu_layout)
    enhancer, photo, mask, expected = masked_case
    assert abs(enhancer.enhance(photo, mask=mask) - expected)[mask].max() < 1.01


@pytest.mark.parametrize("method", ["gcart_photo", "guard", "lantern", "cone", "he", "clahe"])
def test_new_image_size_needs_no_compilation(method, caplog):
    for size in [(20, 20), (400, 600)]:
        gcart_jax.enhance(make_dark_photo(*size), method)
    with jax.log_compiles():
        for size in [(1, 1), (37, 53), (512, 512), (131, 257), (3, 700)]:
            assert gcart_jax.enhance(make_dark_photo(*size), method).shape == (*size, 3)
        assert "Compiling" not in caplog.text
        jax.jit(lambda: 1)()
    assert "Compiling" in caplog.text
