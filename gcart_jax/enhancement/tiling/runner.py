"""Runs a front-end on NumPy images of any number and size, in batches or through its `Tiler`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gcart_jax.arrays import Variables, validate_range
from gcart_jax.enhancement.tiling.clahe import CLAHETiler
from gcart_jax.enhancement.tiling.global_curve import GlobalCurveTiler
from gcart_jax.enhancement.tiling.local_correction import LocalCorrectionTiler
from gcart_jax.enhancement.tiling.sampled_correction import SampledCorrectionTiler
from gcart_jax.enhancement.tiling.tiler import MaskedImage, Tiler
from gcart_jax.enhancement.tiling.whole_image import (
    WholeImageTiler,
    enhance_batch,
    enhance_batch_single_threaded,
)
from gcart_jax.frontends.base import Frontend, GlobalCurve
from gcart_jax.frontends.clahe import CLAHE
from gcart_jax.frontends.local_correction import LocalCorrection
from gcart_jax.frontends.sampled_correction import SampledCorrection
from gcart_jax.runtime.batch_map import map_batches_into
from gcart_jax.runtime.batching import get_tile_pixel_count, round_batch_size

_MIN_BATCHED_IMAGES = 32  # Fewer images would not amortize a compilation for their size.

FitStrategy = Callable[[Callable[[], Any]], Any]
"""Maps a function that fits an image to the pytree of parameters to apply. Video smooths them."""


class PhotoJob(NamedTuple):
    """An HWC photo with its optional mask, and the front-end to fit to it."""

    frontend: Frontend
    variables: Variables
    pixels: np.ndarray
    mask: np.ndarray | None


def fit_independently(fit: Callable[[], Any]) -> Any:
    """Return the image's own parameters."""
    return fit()


def create_tiler(frontend: Frontend, variables: Variables) -> Tiler[Any, Any]:
    """Return the tiler for the interface that `frontend` implements."""
    if isinstance(frontend, GlobalCurve):
        return GlobalCurveTiler(frontend, variables)
    if isinstance(frontend, LocalCorrection):
        return LocalCorrectionTiler(frontend, variables)
    if isinstance(frontend, SampledCorrection):
        return SampledCorrectionTiler(frontend, variables)
    if isinstance(frontend, CLAHE):
        return CLAHETiler(frontend, variables)
    return WholeImageTiler(frontend, variables)


def enhance_images(
    frontend: Frontend,
    variables: Variables,
    images: np.ndarray,
    masks: np.ndarray | None = None,
    fit_strategy: FitStrategy = fit_independently,
) -> np.ndarray:
    """Correct images: many small ones in batches, and others one by one in tiles.

    Args:
        frontend: The front-end.
        variables: Its Flax variables.
        images: NHWC images, as unsigned integers or as floats in [0, 1].
        masks: NHW booleans, True for the pixels that count toward an image's statistics.
        fit_strategy: Chooses the parameters for each image.

    Returns:
        The corrected images, in the same shape and dtype. Only integers are clipped.

    Raises:
        GcartError: If float pixels lie far outside [0, 1].
    """
    image_count, height, width, _ = images.shape
    enhanced = np.empty(images.shape, images.dtype)
    if (
        image_count >= _MIN_BATCHED_IMAGES
        and masks is None
        and fit_strategy is fit_independently
        and height * width < get_tile_pixel_count()
    ):
        batch_size = round_batch_size(image_count, get_tile_pixel_count() // (height * width))
        # Several batches run in parallel, each in one thread.
        enhance = enhance_batch_single_threaded if image_count > batch_size else enhance_batch
        map_batches_into(
            enhanced,
            lambda batch: enhance(frontend, variables, validate_range(batch)),
            images,
            batch_size,
        )
        return enhanced
    tiler = create_tiler(frontend, variables)
    for index, output in enumerate(enhanced):
        image = MaskedImage(images[index], None if masks is None else masks[index])
        tiler.enhance(fit_strategy(partial(tiler.fit, image)), image, output)
    return enhanced


def apply_photo_curves(job: PhotoJob, colors: np.ndarray) -> np.ndarray:
    """Map colors through the curves that are fitted to a photo.

    Args:
        job: The photo, and a front-end that `has_curve`.
        colors: (3, points) values in [0, 1].

    Returns:
        The mapped colors, in the same shape.
    """
    params = create_tiler(job.frontend, job.variables).fit(MaskedImage(job.pixels, job.mask))
    values = jnp.float32(colors)[None]
    return np.asarray(job.frontend.apply(job.variables, params, values, method="tone"))[0]
