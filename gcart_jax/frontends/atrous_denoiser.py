"""Lantern's denoiser: an edge-avoiding à-trous filter (Dammertz et al., 2010).

A hypernetwork predicts its settings. Every output is a weighted mean of nearby pixels, so it cannot
hallucinate detail or color. It works on one luma and two chroma planes, whose rows XLA vectorizes.
"""

from functools import partial, reduce
from itertools import product

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images, ValidMask
from gcart_jax.frontends.gcart import Hypernetwork
from gcart_jax.ops.channels import Plane, opponent_to_rgb, rgb_to_opponent
from gcart_jax.runtime.dispatch import scan_or_unroll

_DILATIONS = (1, 2, 4, 8)
_ONE_LEVEL = 1 / 255
_NOISE_STDS = (0.7 * _ONE_LEVEL, 2 * _ONE_LEVEL, 6 * _ONE_LEVEL)
_NEIGHBOR_OFFSETS = [offset for offset in product((-1, 0, 1), repeat=2) if offset != (0, 0)]
# For luma and then chroma: the logs of a neighbor's maximum weight, and of four distance factors.
_INITIAL_LOG_SETTINGS = (0.0, -4.0, -4.0, -2.0, -2.0) * 2


class AtrousDenoiser(nn.Module):
    """Each pass averages a pixel with eight neighbors, at twice the previous pass's dilation."""

    hidden_width: int

    halo = sum(dilation + 1 for dilation in _DILATIONS)
    operations_per_pixel = 110 * len(_DILATIONS) + 24

    @staticmethod
    def measure(images: Images, valid_mask: ValidMask) -> list[Plane]:
        """Return luma, and each pixel's flatness at two scales and for three noise levels."""
        luma, red_blue, _ = _to_masked_opponent(images, valid_mask)
        flatness = []
        for plane, step in product((luma, red_blue), (1, 2)):
            padded = _pad(plane, 2)
            right = _crop(padded, 2, 2 + step, like=plane)
            below = _crop(padded, 2 + step, 2, like=plane)
            diagonal = _crop(padded, 2 + step, 2 + step, like=plane)
            energy = jnp.square(plane - right - below + diagonal) / 4
            flatness += [std**2 / (std**2 + energy) for std in _NOISE_STDS]
        return [luma, *flatness]

    @nn.compact
    def __call__(
        self, means: Float32[Array, "batch _"], images: Images, valid_mask: ValidMask
    ) -> Images:
        """Denoise `images`, given the image-wide `means` of the planes from `measure`."""
        initial_output = (1.0, *_INITIAL_LOG_SETTINGS * len(_DILATIONS))
        log_outputs = Hypernetwork(self.hidden_width, initial_output)(jnp.log(means + 0.01) + 1)
        outputs = jnp.exp(log_outputs.clip(-12, 8)).T[..., None, None]
        settings = outputs[1:].reshape(len(_DILATIONS), len(_INITIAL_LOG_SETTINGS), -1, 1, 1)
        # Recomputing a pass is faster than storing its hundreds of planes for the gradient.
        run_pass = jax.checkpoint(partial(_run_pass, valid_mask, outputs[0]), prevent_cse=False)
        planes = _to_masked_opponent(images, valid_mask)
        planes, _ = scan_or_unroll(run_pass, planes, (np.array(_DILATIONS), settings))
        return jnp.stack(opponent_to_rgb(planes), axis=-1)


def _to_masked_opponent(images: Images, valid_mask: ValidMask) -> list[Plane]:
    return rgb_to_opponent([channel * valid_mask for channel in jnp.unstack(images, axis=-1)])


def _run_pass(
    valid_mask: ValidMask,
    shot_noise: Array,
    planes: list[Plane],
    pass_inputs: tuple[Array | np.integer, Array],
) -> tuple[list[Plane], None]:
    """Average with neighbors, weighted by their similarity before and after a 3x3 blur."""
    dilation, settings = pass_inputs
    margin = max(_DILATIONS)
    padded_mask, *padded = (_pad(plane, margin + 1) for plane in (valid_mask, *planes))
    coverage = jnp.maximum(_blur(padded_mask), 1)
    blurred = [_blur(plane) / coverage for plane in padded]

    def gather_neighbor(dy: int, dx: int) -> list[Plane]:
        """Return the mask, the three planes and the three blurred planes at a dilated offset."""
        top = margin + dy * dilation
        left = margin + dx * dilation
        sharp = [
            _crop(plane, top + 1, left + 1, like=valid_mask) for plane in (padded_mask, *padded)
        ]
        return sharp + [_crop(plane, top, left, like=valid_mask) for plane in blurred]

    _, *centers = jax.lax.stop_gradient(gather_neighbor(0, 0))
    # The noise variance grows with the blurred luma.
    inverse_variance = _ONE_LEVEL**-2 / (1 + shot_noise * centers[3].clip(0))
    totals = list(planes)
    total_weights = [jnp.ones_like(valid_mask)] * 2  # Of luma, and of chroma.
    for offset in _NEIGHBOR_OFFSETS:
        is_valid, *neighbors = gather_neighbor(*offset)
        squares = list(map(_square_difference, neighbors, centers))
        distances = [squares[0], squares[1] + squares[2], squares[3], squares[4] + squares[5]]
        for group, plane_indices in enumerate([(0,), (1, 2)]):
            max_weight, *factors = jnp.unstack(settings[5 * group : 5 * group + 5])
            distance = reduce(jnp.add, map(jnp.multiply, factors, distances)) * inverse_variance
            weight = max_weight * is_valid / jnp.square(1 + distance)
            total_weights[group] += weight
            for index in plane_indices:
                totals[index] += weight * neighbors[index]
    means = [
        total * valid_mask / total_weights[min(index, 1)] for index, total in enumerate(totals)
    ]
    return means, None


def _square_difference(neighbor: Plane, center: Plane) -> Plane:
    # A gradient through the distances would triple the cost of training.
    return jnp.square(jax.lax.stop_gradient(neighbor) - center)


def _blur(plane: Array) -> Array:
    """Return 16 times the 3x3 binomial mean, without the 1-pixel border."""
    rows = plane[:, :-2] + 2 * plane[:, 1:-1] + plane[:, 2:]
    return rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]


def _pad(plane: Plane, margin: int) -> Array:
    return jnp.pad(plane, ((0, 0), (margin, margin), (margin, margin)))


def _crop(plane: Array, top: ArrayLike, left: ArrayLike, like: Plane) -> Plane:
    return jax.lax.dynamic_slice(plane, (0, top, left), like.shape, allow_negative_indices=False)
