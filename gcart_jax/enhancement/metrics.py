"""PSNR and SSIM of an enhancer on pairs of a dark photo and its reference."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.errors import DatasetError
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.image_io.decode import read_photo
from gcart_jax.runs.results import PAIRS_SUITE, QUALITY_METRICS
from gcart_jax.runtime.threads import map_in_threads

_SSIM_WINDOW_SIZE = 11
_CONCURRENT_PAIRS = 2  # SSIM holds many float64 copies of a photo.
_MAX_PSNR = 100.0  # Equal images have an infinite PSNR, which JSON cannot hold.


def score_pairs(
    enhancer: Enhancer, pairs: Mapping[str, tuple[Path, Path]], on_progress: ProgressCallback
) -> dict[str, Any]:
    """Enhance each input, without access to its reference, and score the output.

    Args:
        enhancer: The enhancer to evaluate.
        pairs: The (input, reference) paths by photo name.
        on_progress: Called with the number of scored pairs and the total.

    Returns:
        The result record, with the mean of each metric and each photo's scores.

    Raises:
        DatasetError: If a pair's sizes differ or are below the SSIM window, or if the references
            are this enhancer's own outputs.
    """
    photos: dict[str, dict[str, float]] = {}
    is_changed = False
    names = list(pairs)
    # Enhancing uses the thread pool too, so it alternates with the decoding and the scoring.
    for start in range(0, len(names), _CONCURRENT_PAIRS):
        chunk = names[start : start + _CONCURRENT_PAIRS]
        decoded = list(map_in_threads(_read_pair, [pairs[name] for name in chunk]))
        output_pairs = []
        for image, reference in decoded:
            output = enhancer.enhance(image)
            is_changed |= not np.array_equal(image, output)
            output_pairs.append((output, reference))
        photos |= zip(chunk, map_in_threads(_score_pixels, output_pairs), strict=True)
        on_progress(len(photos), len(pairs))
    if all(photo["psnr"] == _MAX_PSNR for photo in photos.values()) and is_changed:
        raise DatasetError(
            f"References such as {pairs[names[0]][1]} are this enhancer's own results."
        )
    means = {key: fmean(photo[key] for photo in photos.values()) for key in QUALITY_METRICS}
    return {"suite": PAIRS_SUITE, "count": len(photos), **means, "photos": photos}


def _read_pair(paths: tuple[Path, Path]) -> tuple[np.ndarray, np.ndarray]:
    image, reference = (read_photo(path).to_srgb() for path in paths)
    if image.shape != reference.shape:
        raise DatasetError(f"{paths[0]} and {paths[1]} differ in size, so they cannot be compared.")
    if min(image.shape[:2]) < _SSIM_WINDOW_SIZE:
        raise DatasetError(
            f"{paths[0]} is smaller than SSIM's window of {_SSIM_WINDOW_SIZE}x{_SSIM_WINDOW_SIZE}."
        )
    return image, reference


def _score_pixels(pair: tuple[np.ndarray, np.ndarray]) -> dict[str, float]:
    return compute_quality_metrics(*(pixels / np.iinfo(pixels.dtype).max for pixels in pair))


def compute_quality_metrics(output: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Score HWC floats in [0, 1], on RGB.

    `ssim` has Gaussian weights and the population covariance, as in Wang et al. (2004).
    `ssim_uniform` has scikit-image's defaults: a 7x7 uniform window and the sample covariance.
    """
    compute_ssim = partial(structural_similarity, reference, output, data_range=1, channel_axis=-1)
    return {
        "psnr": compute_psnr(output, reference),
        "ssim": float(compute_ssim(gaussian_weights=True, use_sample_covariance=False)),
        "ssim_uniform": float(compute_ssim()),
    }


def compute_psnr(output: np.ndarray, reference: np.ndarray) -> float:
    """Return the PSNR in dB of floats in [0, 1], capped at 100."""
    with np.errstate(divide="ignore"):
        return min(float(peak_signal_noise_ratio(reference, output, data_range=1)), _MAX_PSNR)
