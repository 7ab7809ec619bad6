"""Enhancing one photo file, in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gcart_jax.enhancement.exposure_change import (
    compute_mean_level,
    compute_stops,
    has_visible_change,
    sample_lattice,
)
from gcart_jax.enhancement.file_plan import Job
from gcart_jax.enhancement.file_report import FileResult, describe_copy, describe_output
from gcart_jax.enhancement.file_settings import FileSettings
from gcart_jax.errors import GcartError, MediaError, wrap_errors
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.image_io.color import convert_from_srgb, is_srgb_profile
from gcart_jax.image_io.decode import decode_photo, read_file
from gcart_jax.image_io.encode import encode_photo, select_output_format
from gcart_jax.image_io.photo import Photo

PixelFunction = Callable[..., np.ndarray]
"""Maps HWC sRGB pixels, and the keyword argument `mask`, to the enhanced pixels."""


def enhance_photo(
    job: Job, enhance_pixels: PixelFunction, settings: FileSettings
) -> tuple[bytes, FileResult]:
    """Decode, enhance and encode a photo. Nothing is written.

    Args:
        job: The photo and its output path, whose suffix selects the format.
        enhance_pixels: Enhances the decoded pixels.
        settings: The command's settings.

    Returns:
        The output's content, which is the input's without a visible change, and its description.

    Raises:
        GcartError: If the input is rejected, or the output's format cannot hold it.
    """
    content = read_file(job.source)
    photo = decode_photo(str(job.source), content)
    if photo.has_multiple_frames:
        raise MediaError(f"{job.source} has several frames or pages, and only photos are enhanced.")
    with wrap_errors(str(job.source), GcartError):
        enhanced = replace(photo, colors=enhance_colors(photo, enhance_pixels, settings))
    is_changed = settings.compare or has_visible_change(photo.colors, enhanced.colors)
    copy_target = None if is_changed else _get_copy_target(job, photo.format)
    if copy_target:
        return content, describe_copy(job.source, copy_target)
    stops = compute_stops(_measure_srgb_level(photo), _measure_srgb_level(enhanced))
    if settings.compare:
        enhanced = _build_comparison(photo, enhanced)
    content, lost_items = encode_photo(
        enhanced if is_changed else photo,
        job.target,
        content,
        not settings.compare,
        settings.quality,
    )
    return content, describe_output(job.source, job.target, is_changed, stops, lost_items)


def enhance_colors(
    photo: Photo, enhance_pixels: PixelFunction, settings: FileSettings
) -> np.ndarray:
    """Enhance in sRGB and apply the difference in the photo's space, so no gamut is lost."""
    stored = photo.colors
    enhance = partial(enhance_pixels, mask=photo.mask)
    if not photo.profile or is_srgb_profile(photo.profile):
        after = enhance(photo.to_srgb())
        if stored.shape[2] == 1:
            after = ((after.sum(-1, np.uint32, keepdims=True) + 1) // 3).astype(stored.dtype)
        return after
    before = photo.to_srgb(np.uint16)
    if settings.enhancer.bit_depth and stored.dtype == np.uint8:
        # As uint16, these full-range samples would be rescaled like a sensor's.
        after = enhance(before / np.float32(65535))
        after = np.rint(65535 * after.clip(0, 1)).astype(np.uint16)
    else:
        after = enhance(before)
    adjusted = convert_from_srgb(after, photo.profile).astype(np.int32)
    adjusted -= convert_from_srgb(before, photo.profile)
    adjusted += convert_bit_depth(stored, np.uint16)
    return convert_bit_depth(adjusted.clip(0, 65535, out=adjusted).astype(np.uint16), stored.dtype)


def _measure_srgb_level(photo: Photo) -> float:
    """Return the mean sRGB level of the pixels that are not transparent."""
    samples = Photo(np.ascontiguousarray(sample_lattice(photo.colors)), photo.profile).to_srgb()
    if photo.alpha is not None:
        samples = samples[sample_lattice(photo.alpha)[..., 0] > 0]
    return compute_mean_level(samples)


def _get_copy_target(job: Job, input_format: str) -> Path | None:
    """Return the output path of an unchanged photo, or None if its format must be converted."""
    has_same_suffix = job.target.suffix.lower() == job.source.suffix.lower()
    if (
        job.copy_target
        or has_same_suffix
        or select_output_format(job.target, input_format) == input_format
    ):
        return job.copy_target or job.target
    return None


def _build_comparison(before: Photo, after: Photo) -> Photo:
    """Return `before` on the left and `after` on the right, separated by a white divider."""

    def concatenate_with_divider(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        divider = np.full_like(left[:, : max(1, left.shape[1] // 200)], np.iinfo(left.dtype).max)
        return np.concatenate([left, divider, right], axis=1)

    alpha, extra_channels = (
        None if channels is None else concatenate_with_divider(channels, channels)
        for channels in (before.alpha, before.extra_channels)
    )
    return replace(
        before,
        colors=concatenate_with_divider(before.colors, after.colors),
        alpha=alpha,
        extra_channels=extra_channels,
    )
