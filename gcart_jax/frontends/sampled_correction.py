"""The interface of front-ends that are fitted to a fixed number of a photo's pixels."""

from collections.abc import Sequence
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import AnyPixels, Images, Mask, ValidMask, check_float_images, to_images
from gcart_jax.frontends.base import CurveParams, Enhanced, Frontend
from gcart_jax.ops.channels import Plane, merge_channels, split_channels
from gcart_jax.ops.grids import NormalizedCoordinates

AnyArray = Array | np.ndarray
Sample = tuple[Array, Array]
"""The float pixels at the intersections of some rows and columns, and their valid mask."""

TILE_ALIGNMENT = 8
"""Tiles start at multiples of this, so that a method can downsample them 2x three times."""


class SampledCorrection(Frontend):
    """Is fitted to a fixed number of pixels, and then corrects each pixel given its coordinates.

    So fitting takes the same time at any size. The mask must act as in a `LocalCorrection`.
    """

    halo: ClassVar[int]
    """The radius in pixels of the receptive field of `correct`."""

    def get_sample_indices(self, length: int | Array) -> list[AnyArray]:
        """Choose the rows, or the columns, of each sample.

        Args:
            length: The photo's height or width, which may be traced.

        Returns:
            For each sample, its indices along that axis. Their number must not depend on `length`.
        """
        raise NotImplementedError

    def fit(self, samples: list[Sample]) -> CurveParams:
        """Compute each image's curve parameters.

        Args:
            samples: One sample for each result of `get_sample_indices`.

        Returns:
            The arrays that `correct` receives.
        """
        raise NotImplementedError

    def correct(
        self,
        fitted: CurveParams,
        channels: list[Plane],
        valid_mask: ValidMask,
        coordinates: NormalizedCoordinates,
    ) -> list[Plane]:
        """Correct one tile. This must use no Flax variables.

        Args:
            fitted: The result of `fit`.
            channels: The tile's RGB planes, with the halo.
            valid_mask: 1 for valid pixels, and 0 for masked ones and padding, with the halo.
            coordinates: The positions of the tile's rows and columns, without the halo.

        Returns:
            The corrected RGB planes, without the halo.
        """
        raise NotImplementedError

    def compute_penalty(self, fitted: CurveParams) -> Float32[Array, ""]:
        """Return the weighted regularization term for the result of `fit`."""
        return jnp.zeros((), jnp.float32)

    def fit_pixels(self, samples: list[Sample]) -> CurveParams:
        """Call `fit` on samples of any dtype."""
        return self.fit([(to_images(pixels), mask.astype(jnp.float32)) for pixels, mask in samples])

    def correct_pixels(
        self,
        fitted: CurveParams,
        pixels: AnyPixels,
        valid_mask: ValidMask,
        coordinates: NormalizedCoordinates,
    ) -> AnyPixels:
        """Call `correct` on NHWC `pixels`, and return the same dtype."""
        corrected = self.correct(fitted, split_channels(pixels), valid_mask, coordinates)
        return merge_channels(corrected, pixels.dtype)

    @nn.nowrap
    def gather_samples(
        self, pixels: AnyArray, mask: AnyArray | None, size: Sequence[int | Array]
    ) -> list[Any]:
        """Return each sample's pixels and mask, from JAX or NumPy images of this `size`."""

        def gather(array: AnyArray | None, rows: AnyArray, columns: AnyArray) -> AnyArray:
            if array is None:
                return np.ones((1, len(rows), len(columns)), bool)
            if isinstance(array, np.ndarray):  # `take` would copy a strided photo first.
                return array[:, rows].take(columns, axis=2, mode="clip")
            # One gather, since the ONNX converter transposes the array before each.
            batch_size, height, width, *channel_shape = array.shape
            flat_indices = (rows[:, None] * size[1] + columns[None]).ravel()
            values = array.reshape(batch_size, height * width, *channel_shape)
            values = values.take(flat_indices, axis=1, mode="clip")
            return values.reshape(batch_size, len(rows), len(columns), *channel_shape)

        indices = zip(*map(self.get_sample_indices, size), strict=True)
        return [
            (gather(pixels, rows, columns), gather(mask, rows, columns))
            for rows, columns in indices
        ]

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        check_float_images(images)
        corrected, fitted = self._fit_and_correct(images, mask)
        return Enhanced(corrected, self.compute_penalty(fitted), fitted)

    def enhance_pixels(self, pixels: AnyPixels, mask: Mask | None = None) -> AnyPixels:
        return self._fit_and_correct(pixels, mask)[0]

    def _fit_and_correct(
        self, pixels: AnyPixels, mask: Mask | None
    ) -> tuple[AnyPixels, CurveParams]:
        """Process each whole image as a single tile."""
        valid_mask = jnp.ones(pixels.shape[:3]) if mask is None else mask.astype(jnp.float32)
        size, coordinates = compute_size_and_coordinates(pixels)
        fitted = self.fit_pixels(self.gather_samples(pixels, valid_mask, size))
        if not self.halo:
            return self.correct_pixels(fitted, pixels, valid_mask, coordinates), fitted

        # The ONNX converter pads only by constants, so pad by the maximum and then crop.
        _, height, width, _ = pixels.shape
        aligned_height = _align(height)
        aligned_width = _align(width)
        padding = [(0, 0), *[(self.halo, self.halo + TILE_ALIGNMENT)] * 2, (0, 0)]
        crop = np.s_[:, : aligned_height + 2 * self.halo, : aligned_width + 2 * self.halo]
        pixels = jnp.pad(pixels, padding)[crop]
        valid_mask = jnp.pad(valid_mask, padding[:3])[crop]
        y, x = (jnp.pad(positions, (0, TILE_ALIGNMENT)) for positions in coordinates)
        coordinates = y[:aligned_height], x[:aligned_width]
        corrected = self.correct_pixels(fitted, pixels, valid_mask, coordinates)
        return corrected[:, :height, :width], fitted


def compute_size_and_coordinates(pixels: AnyPixels) -> tuple[list[Array], NormalizedCoordinates]:
    """Return [height, width] and the coordinates, from sums, since ONNX's shapes are symbolic."""
    ones = [jnp.ones(length) for length in pixels.shape[1:3]]
    y, x = ((jnp.cumsum(axis_ones) - 0.5) / axis_ones.sum() for axis_ones in ones)
    return [axis_ones.sum().astype(jnp.int32) for axis_ones in ones], (y, x)


def _align(length: Any) -> Any:
    """Round an int, or a symbolic dimension, up to a multiple of `TILE_ALIGNMENT`."""
    return TILE_ALIGNMENT * ((length + TILE_ALIGNMENT - 1) // TILE_ALIGNMENT)
