"""Checking that the pixels of paired photos agree with what their names state."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from gcart_jax.arrays import get_white_level
from gcart_jax.enhancement.datasets.pairs import PairSet
from gcart_jax.enhancement.exposure_change import compute_mean_level
from gcart_jax.errors import DatasetError, format_list
from gcart_jax.image_io.decode import read_photo
from gcart_jax.runtime.threads import map_in_threads

_log = logging.getLogger(__name__)

_THUMBNAIL_SIDE = 16
_BLUR_SIGMA = 3
# Each measured pair of LOL, LSRW and MIT correlates above 0.5. Unrelated photos average 0.12.
_MIN_CORRELATION = 0.4
_MIN_CONTRAST = 0.5 / 255
_MIN_DECODED_SIDE = 128
_ROLE_SAMPLE_COUNT = 8
_LEVEL_TOLERANCE = 1 / 255


def is_same_scene(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two HWC images have the same structure, whatever their tone curves.

    It correlates the high-pass filtered ranks of 16x16 thumbnails, at offsets of up to one cell.
    An image that is flat, or smaller than a thumbnail, gives no evidence and matches any other.
    """
    if min(*first.shape[:2], *second.shape[:2]) < _THUMBNAIL_SIDE:
        return True
    thumbnails = [_make_thumbnail(first), _make_thumbnail(second)]
    if min(thumbnail.std() for thumbnail in thumbnails) < _MIN_CONTRAST:
        return True
    first_detail, second_detail = map(_extract_detail, thumbnails)
    center = first_detail[1:-1, 1:-1]
    windows = sliding_window_view(second_detail, center.shape).reshape(-1, center.size)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.corrcoef(center.ravel(), windows)[0, 1:]
    return not (correlations < _MIN_CORRELATION).all()


def check_same_scenes(pairs: Sequence[tuple[Path, Path]], matches: Sequence[bool]) -> None:
    """Raise `DatasetError` that names each pair whose `is_same_scene` result is False."""
    mismatches = [pair for pair, is_match in zip(pairs, matches, strict=True) if not is_match]
    if mismatches:
        names = format_list([f"{source} and {reference}" for source, reference in mismatches], "; ")
        raise DatasetError(
            f"{len(mismatches):,} of {len(pairs):,} pairs show different scenes or are not "
            f"aligned. Correct their names or remove them: {names}."
        )


def check_pair_files(pairs: Sequence[tuple[Path, Path]]) -> None:
    """Decode `pairs`, and raise `DatasetError` unless each shows one scene."""
    matches = map_in_threads(lambda pair: is_same_scene(*map(_read_downscaled, pair)), pairs)
    check_same_scenes(pairs, list(matches))


def confirm_roles(pair_sets: Sequence[PairSet]) -> None:
    """Log which photos are inputs and which are references.

    Args:
        pair_sets: The pairs. Roles that are named by brightness, as in low/ and high/, are first
            checked on a sample. Those that are named as such, as in input/ and gt/, are not.

    Raises:
        DatasetError: If most references are darker than their inputs, as in low_iso/ and high_iso/.
    """
    for pair_set in pair_sets:
        if not pair_set.has_explicit_roles:
            _check_brightness_order(pair_set)
    if pair_sets:
        _log.info(
            "Pairs: %s", format_list([pair_set.describe_roles() for pair_set in pair_sets], "; ")
        )


def _check_brightness_order(pair_set: PairSet) -> None:
    pairs = list(pair_set.pairs.values())
    sample = pairs[:: 1 + len(pairs) // _ROLE_SAMPLE_COUNT]

    def compute_gain(pair: tuple[Path, Path]) -> float:
        input_level, reference_level = (compute_mean_level(_read_downscaled(path)) for path in pair)
        return reference_level - input_level

    if sample and np.median(list(map_in_threads(compute_gain, sample))) < -_LEVEL_TOLERANCE:
        raise DatasetError(
            f"Ambiguous roles. By name, {pair_set.describe_roles()}, but those references are "
            "darker than their inputs. Name the two sides input and reference."
        )


def _read_downscaled(path: Path) -> np.ndarray:
    return read_photo(path, min_side=_MIN_DECODED_SIDE).to_opaque_srgb()


def _make_thumbnail(pixels: np.ndarray) -> np.ndarray:
    stride = max(1, min(pixels.shape[:2]) // _MIN_DECODED_SIDE)
    sampled = pixels[::stride, ::stride]
    gray = np.einsum("hwc->hw", sampled.astype(np.float32))
    thumbnail = Image.fromarray(gray).resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
    return np.asarray(thumbnail) / (sampled.shape[2] * get_white_level(pixels.dtype))


def _extract_detail(thumbnail: np.ndarray) -> np.ndarray:
    """Return the ranks of the levels, minus their Gaussian blur."""
    from scipy.ndimage import gaussian_filter  # SciPy is slow to import.

    levels = np.sort(thumbnail, axis=None)
    ranks = (np.searchsorted(levels, thumbnail) + np.searchsorted(levels, thumbnail, "right")) / 2
    return ranks - gaussian_filter(ranks, _BLUR_SIGMA, mode="nearest")
