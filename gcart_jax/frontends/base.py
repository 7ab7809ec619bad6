"""The interfaces `Frontend` and `GlobalCurve`, which built-in methods and plug-ins implement."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import (
    AnyPixels,
    Images,
    Mask,
    PixelCounts,
    Planes,
    check_float_images,
    from_images,
    from_planes,
    to_images,
    to_planes,
)

CurveParams = dict[str, Array]
"""The result of `fit`, which defines each image's curves and is returned as the intermediates."""


class Enhanced(NamedTuple):
    """The output of a front-end."""

    images: Images
    penalty: Float32[Array, ""] | float = 0.0
    """A regularization term, already weighted, to add to the loss."""
    intermediates: Mapping[str, Array] = {}


class Frontend(nn.Module):
    """A module that corrects the illumination of images of any size."""

    has_curve: ClassVar[bool] = False
    """Whether a `tone` method gives one curve for each channel of a whole image."""

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        """Correct a batch of images, each independently.

        Args:
            images: Float32 NHWC images in [0, 1].
            mask: True for the pixels that count toward an image's statistics. None means all.

        Returns:
            The corrected images, which may leave [0, 1], the penalty and the intermediates.
        """
        raise NotImplementedError

    def enhance_pixels(self, pixels: AnyPixels, mask: Mask | None = None) -> AnyPixels:
        """Return only the corrected images, in the dtype of `pixels`."""
        return from_images(self(to_images(pixels), mask).images, pixels.dtype)

    def denoise_images(self, images: Images) -> Images:
        """Run the part that the denoising objective trains: by default, all of the front-end."""
        return self(images).images

    def enhance_ungated(self, images: Images) -> Enhanced:
        """Run without the gate that skips well-exposed photos, if there is one, for training."""
        return self(images)

    def operations(self, pixels: int) -> int:
        """Count the FLOPs outside the learned layers, as the paper's Table 3 does.

        Args:
            pixels: The number of pixels in one channel.

        Returns:
            The count for that channel.
        """
        return 0


class GlobalCurve(Frontend):
    """One curve per channel, which depends on the distribution of values and not on positions.

    So a photo of any size can be fitted from its histogram, and then mapped tile by tile.
    """

    has_curve = True
    is_adaptive: ClassVar[bool] = True
    """False for a fixed curve, which needs no histogram."""

    def fit(self, values: Planes, weights: PixelCounts | None) -> CurveParams:
        """Compute each image's curve parameters. By default there are none.

        Args:
            values: Each channel's values, as (batch, 3, points).
            weights: How often each value counts, broadcastable to `values`. None means once.

        Returns:
            The arrays that `tone` receives.
        """
        return {}

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        """Apply the curves to each value.

        Args:
            fitted: The result of `fit`.
            values: (batch, 3, points) values, which may differ from those given to `fit`.

        Returns:
            The mapped values, in the same shape.
        """
        raise NotImplementedError

    def compute_penalty(self, fitted: CurveParams) -> Float32[Array, ""]:
        """Return the weighted regularization term for the result of `fit`."""
        return jnp.zeros((), jnp.float32)

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        """Apply `fit` to the pixels in `mask`, and `tone` to all pixels."""
        check_float_images(images)
        values = to_planes(images)
        fitted = self.fit(values, None if mask is None else to_planes(mask[..., None]))
        corrected = from_planes(self.tone(fitted, values), like=images)
        return Enhanced(corrected, self.compute_penalty(fitted), fitted)
