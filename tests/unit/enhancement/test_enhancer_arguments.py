"""The `exposure`, `strength`, `denoise` and `mask` arguments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from tests.helpers.photos import convert_to_uint8, make_scene

RAMP = np.linspace(0, 1, 101, dtype=np.float32)
PHOTO = convert_to_uint8(0.5 * make_scene())
MASK = PHOTO[..., 0] > PHOTO[..., 0].mean()


def expose_ramp(stops):
    image = RAMP.reshape(1, -1, 1).repeat(3, -1)
    return gcart_jax.enhance(image, "baseline", exposure=stops)[0, :, 0]


def test_exposure_of_one_stop_doubles_linear_light():
    assert_allclose((expose_ramp(1)[5:30] / RAMP[5:30]) ** 2.2, 2, rtol=0.02)


def test_exposure_of_minus_one_stop_halves_linear_light():
    assert_allclose((expose_ramp(-1)[1:] / RAMP[1:]) ** 2.2, 0.5, rtol=1e-4)


def test_positive_exposure_does_not_clip():
    exposed = expose_ramp(1)
    assert np.diff(exposed).min() > 0
    assert exposed[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"strength": 50}, r"strength.*0.*1.*50"),
        ({"exposure": float("nan")}, r"exposure.*-3.*3.*nan"),
        ({"denoise": -1}, r"denoise.*\b0\b.*-1"),
        ({"denoise": 2, "method": "he"}, r"(?=.*\bhe\b).*denoise"),
    ],
)
def test_invalid_control_is_rejected(arguments, pattern):
    with pytest.raises(gcart_jax.GcartError, match=pattern):
        gcart_jax.enhance(PHOTO, **arguments)


def test_uint8_mask_equals_boolean_mask():
    enhancer = gcart_jax.load_enhancer("he")
    expected = enhancer.enhance(PHOTO, mask=MASK)
    assert_array_equal(enhancer.enhance(PHOTO, mask=np.uint8(255) * MASK), expected)


def test_mask_of_wrong_shape_is_rejected():
    with pytest.raises(gcart_jax.GcartError, match=r"mask.*\(48, 64\)"):
        gcart_jax.load_enhancer("he").enhance(PHOTO, mask=MASK.T)


def test_curves_ignore_black_bars():
    enhancer = gcart_jax.load_enhancer("he")
    letterboxed = np.pad(PHOTO, ((9, 9), (0, 0), (0, 0)))
    assert_array_equal(enhancer.curves(letterboxed), enhancer.curves(PHOTO))
