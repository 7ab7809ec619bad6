"""The interface of front-ends that read a pixel's neighborhood, and means over the whole image."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images, Mask, ValidMask, check_float_images
from gcart_jax.frontends.base import Enhanced, Frontend

Means = Float32[Array, "batch _"]
Statistics = tuple[Means, ...]
"""The means over the whole image from each completed pass."""


class LocalCorrection(Frontend):
    """Computes image-wide means in `pass_count` sequential passes, and then corrects the image.

    A masked pixel must act exactly like the space outside the image. A photo of any size can then
    be measured and corrected in tiles of one shape, without seams.
    """

    halo: ClassVar[int]
    """The radius in pixels of the receptive fields of `measure` and `correct`."""
    pass_count: ClassVar[int] = 0

    def measure(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> list[Array]:
        """Compute the planes whose means are the next pass's statistics.

        Args:
            statistics: The results of the earlier passes.
            images: Whole images, or tiles with their halo.
            valid_mask: 1 for valid pixels, and 0 for masked ones and padding.

        Returns:
            Arrays of shape (batch, height, width).
        """
        raise NotImplementedError

    def correct(self, statistics: Statistics, images: Images, valid_mask: ValidMask) -> Enhanced:
        """Correct images, given their statistics.

        Args:
            statistics: The results of all passes.
            images: Whole images, or tiles with their halo.
            valid_mask: 1 for valid pixels, and 0 for masked ones and padding.

        Returns:
            The output, whose images have the shape of `images`.
        """
        raise NotImplementedError

    def sum_measurements(
        self, statistics: Statistics, images: Images, valid_mask: ValidMask, weights: ValidMask
    ) -> Means:
        """Return the sum of each plane from `measure`, weighted by `weights`."""
        planes = self.measure(statistics, images, valid_mask)
        return jnp.stack([(plane * weights).sum((1, 2)) for plane in planes], axis=-1)

    def compute_statistics(self, images: Images, valid_mask: ValidMask) -> Statistics:
        """Run all passes on whole images."""
        statistics: Statistics = ()
        pixel_count = jnp.maximum(valid_mask.sum((1, 2)), 1)[:, None]
        for _ in range(self.pass_count):
            sums = self.sum_measurements(statistics, images, valid_mask, valid_mask)
            statistics += (sums / pixel_count,)
        return statistics

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        check_float_images(images)
        valid_mask = jnp.ones_like(images[..., 0]) if mask is None else mask.astype(jnp.float32)
        return self.correct(self.compute_statistics(images, valid_mask), images, valid_mask)
