"""Four no-reference checks of an enhanced night photo. docs/evaluation.md defines them."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from gcart_jax.enhancement.black_bars import compute_picture_masks
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.errors import GcartError, combine_failures
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.image_io.decode import read_photo

TONE_CHECKS = {
    "black": lambda level: level <= 20,
    "shadow_colour": lambda spread: spread <= 20,
    "subject": lambda level: level >= 140,
    "lift": lambda ratio: ratio >= 1.5,
}


def score_tones(
    enhancer: Enhancer, files: Mapping[str, Path], on_progress: ProgressCallback
) -> dict[str, Any]:
    """Enhance each photo, and run the checks on its pixels outside transparency and black bars.

    Args:
        enhancer: The enhancer to evaluate.
        files: The input paths by photo name.
        on_progress: Called with the number of scored photos and the total.

    Returns:
        The result record, with the percentage of photos that pass each check and all four, and
        each photo's metrics.

    Raises:
        GcartError: If any file cannot be decoded. The message lists all such files.
    """
    photos = {}
    read_errors = []
    for name, file in files.items():
        try:
            photo = read_photo(file)
        except GcartError as error:
            read_errors.append(str(error))
            continue
        pixels = photo.to_srgb()
        enhanced = enhancer.enhance(pixels, mask=photo.mask)
        original, output = (convert_bit_depth(image, np.uint8) for image in (pixels, enhanced))
        masks = compute_picture_masks(pixels[None], photo.mask)
        region = ... if masks is None or not masks.any() else masks[0]
        photos[name] = compute_tone_metrics(original[region], output[region])
        on_progress(len(photos), len(files))
    if read_errors:
        raise combine_failures(read_errors)
    pass_rates = {
        name: 100 * fmean(check(photo[name]) for photo in photos.values())
        for name, check in TONE_CHECKS.items()
    }
    passed = 100 * fmean(not list_failed_checks(photo) for photo in photos.values())
    return {
        "suite": "tone",
        "count": len(photos),
        "passed": passed,
        "checks": pass_rates,
        "photos": photos,
    }


def compute_tone_metrics(original: np.ndarray, output: np.ndarray) -> dict[str, float]:
    """Return the value that each check tests, for uint8 RGB pixels. Gray is the channel mean."""
    before, after = (image.sum(-1, np.uint16) / np.float32(3) for image in (original, output))
    black, subject = np.percentile(after, (5, 98))
    shadows = output[before <= np.percentile(before, 25)]
    return {
        "black": float(black),
        "shadow_colour": float(np.ptp(shadows, axis=-1).mean()),
        "subject": float(subject),
        "lift": float(after.mean(dtype=float) / max(before.mean(dtype=float), 1e-3)),
    }


def list_failed_checks(metrics: Mapping[str, float]) -> list[str]:
    """Return the names of the checks that one photo's `metrics` fail."""
    return [name for name, check in TONE_CHECKS.items() if not check(metrics[name])]
