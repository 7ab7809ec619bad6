"""Conversion between a file's declared color space and sRGB, the input space of every model."""

import functools
import io
import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from PIL import ImageCms

from gcart_jax.errors import MediaError
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.image_io.libvips import from_array, to_array, use_libvips

# The (x, y) chromaticities of white, red, green and blue, in the order of PNG's cHRM chunk.
_SRGB = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_P3 = (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_BT2020 = (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)
# ITU-T H.273 code points. Viewers display the SDR video ones and the unspecified ones as sRGB.
_PRIMARIES = {**dict.fromkeys((0, 1, 2, 5, 6, 7), _SRGB), 9: _BT2020, 12: _P3}
_GAMMAS = {**dict.fromkeys((0, 1, 2, 4, 6, 7, 13, 14, 15)), 5: 1 / 2.8, 8: 1.0}
HDR_CURVES = {16: "PQ", 18: "HLG"}
_SRGB_TOLERANCE = 2  # Common sRGB profiles differ from each other by up to this many 8-bit levels.


class ColorTags(NamedTuple):
    """What a file declares about its color space besides an ICC profile."""

    code_points: tuple[int, int] | None = None
    """The ITU-T H.273 color primaries and transfer characteristics."""
    overrides_profile: bool = False
    """Whether `code_points` take precedence over a profile, as they do in PNG but not in HEIF."""
    chromaticities: Sequence[float] | None = None
    gamma: float | None = None


def resolve_color_space(
    colors: np.ndarray, tags: ColorTags | None, icc_profile: bytes | None
) -> tuple[np.ndarray, bytes | None, bool]:
    """Reduce a file's color declarations to an ICC profile, or else convert to sRGB.

    Args:
        colors: HWC gray or RGB samples, as stored.
        tags: The file's color tags, if any.
        icc_profile: The file's profile, if any. As in viewers, it is ignored if it is corrupt or
            describes another channel count.

    Returns:
        The samples, their profile or None for sRGB, and whether the samples were converted or
        `icc_profile` was ignored.

    Raises:
        MediaError: If the code points are HDR or unsupported.
    """
    expected_space = "GRAY" if colors.shape[2] == 1 else "RGB "
    is_valid = icc_profile and _read_profile_space(icc_profile) == expected_space
    result, profile = _apply_color_tags(
        colors, tags or ColorTags(), icc_profile if is_valid else None
    )
    is_profile_ignored = bool(icc_profile) and not is_valid
    return result, profile, is_profile_ignored or result is not colors


def is_srgb_profile(profile: bytes) -> bool:
    """Return whether `profile` is so close to sRGB that conversion is skipped."""
    return measure_srgb_distance(profile) <= _SRGB_TOLERANCE


@functools.lru_cache(32)
def measure_srgb_distance(profile: bytes, grays_only: bool = False) -> int:
    """Return the largest change, in 8-bit levels, when probe colors are converted to sRGB."""
    is_gray = _read_profile_space(profile) == "GRAY"
    levels = (6, 20, 60, 128, 200, 250)
    probe_colors = [[level] * (1 if is_gray else 3) for level in levels]
    if not (is_gray or grays_only):
        probe_colors += map(list, itertools.product((70, 130, 200), repeat=3))
    colors = np.array([probe_colors], np.uint8)
    return abs(convert_to_srgb(colors, profile, np.uint8).astype(int) - colors).max()


def convert_to_srgb(colors: np.ndarray, profile: bytes, dtype: DTypeLike) -> np.ndarray:
    """Convert HWC `colors` from the space of the ICC `profile` to sRGB samples of `dtype`."""
    with use_libvips() as pyvips:
        image = from_array(colors)
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
        depth = 8 * np.dtype(dtype).itemsize
        return to_array(image.icc_transform("srgb", embedded=True, depth=depth))


def convert_from_srgb(pixels: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert HWC sRGB `pixels` to the space of the ICC `profile`, in the same dtype."""
    with use_libvips(), tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "profile.icc")
        path.write_bytes(profile)  # libvips takes only a file.
        depth = 8 * pixels.itemsize
        return to_array(from_array(pixels).icc_transform(path, input_profile="srgb", depth=depth))


def _apply_color_tags(
    colors: np.ndarray, tags: ColorTags, icc: bytes | None
) -> tuple[np.ndarray, bytes | None]:
    """Apply the code points, or else the profile, or else the gamma and chromaticities."""
    if tags.code_points and (tags.overrides_profile or not icc):
        primaries, gamma = _look_up_code_points(*tags.code_points)
    elif icc:
        return colors, icc
    else:
        primaries = tags.chromaticities or _SRGB
        gamma = tags.gamma
        # Many encoders write 1/2.2 for sRGB. Like libpng, treat any gamma within 5% of it as sRGB.
        gamma = gamma if gamma and abs(2.2 * gamma - 1) > 0.05 else None
    is_gray = colors.shape[2] == 1
    if is_gray or primaries is _SRGB or np.allclose(primaries, _SRGB, atol=0.002):
        primaries = _SRGB
    if gamma is None and primaries is _SRGB:
        return colors, None
    with use_libvips() as pyvips:
        if gamma is None and primaries is _P3:
            return colors, pyvips.Image.profile_load("p3")
        image = from_array(
            np.broadcast_to(convert_bit_depth(colors, np.uint16), (*colors.shape[:2], 3))
        )
        linear = (image / 65535) ** (1 / gamma) if gamma else image.colourspace("scrgb")
        conversion_matrix = np.linalg.solve(
            _compute_xyz_matrix(_SRGB), _compute_xyz_matrix(primaries)
        )
        linear = linear.recomb(conversion_matrix.tolist()).copy(interpretation="scrgb")
        converted = to_array(linear.colourspace("rgb16"))[..., : colors.shape[2]]
    return convert_bit_depth(converted, colors.dtype), None


@functools.lru_cache(32)
def _read_profile_space(profile: bytes) -> str | None:
    try:
        return ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.xcolor_space
    except OSError:
        return None


def _look_up_code_points(primaries: int, transfer: int) -> tuple[Sequence[float], float | None]:
    if transfer in HDR_CURVES:
        raise MediaError(f"it is HDR, with the {HDR_CURVES[transfer]} curve; save it as SDR")
    if primaries not in _PRIMARIES or transfer not in _GAMMAS:
        raise MediaError(f"its color space, CICP {primaries}/{transfer}, is not supported")
    return _PRIMARIES[primaries], _GAMMAS[transfer]


def _compute_xyz_matrix(chromaticities: Sequence[float]) -> np.ndarray:
    """Return the RGB-to-XYZ matrix, with the primaries scaled to sum to sRGB's white point."""
    x, y = np.reshape([*_SRGB[:2], *chromaticities[2:]], (4, 2)).T
    white, *primaries = np.stack([x, y, 1 - x - y], axis=1)
    columns = np.transpose(primaries)
    return columns * np.linalg.solve(columns, white / white[1])
