"""3x3 convolutions of NCHW features with few channels."""

import jax
from jaxtyping import Array

from gcart_jax.arrays import Kernel, PlanarFeatures
from gcart_jax.ops.cpu import planar_convolution as cpu_implementation
from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled
from gcart_jax.runtime.hardware import HIGHEST_PRECISION


def convolve_planes(features: PlanarFeatures, kernel: Kernel, bias: Array) -> PlanarFeatures:
    """Convolve zero-padded `features` with a 3x3 HWIO `kernel`, and add `bias`."""
    if is_cpu_tuning_enabled():
        return cpu_implementation.convolve_planes(features, kernel, bias)
    layout = "NCHW", "HWIO", "NCHW"
    output = jax.lax.conv_general_dilated(
        features,
        kernel,
        (1, 1),
        [(1, 1)] * 2,
        dimension_numbers=layout,
        precision=HIGHEST_PRECISION,
    )
    return output + bias.reshape(1, -1, 1, 1)
