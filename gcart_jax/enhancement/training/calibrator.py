"""SCI's self-calibration network (Ma et al., 2022), which is used only in training."""

import flax.linen as nn

from gcart_jax.arrays import PlanarFeatures, PlanarMask
from gcart_jax.models.planar import NormalizedReLU, PlanarConv
from gcart_jax.ops.normalization import compute_moments

_WIDTH = 16
_BLOCK_COUNT = 3


class _Layer(nn.Module):
    """Convolution, normalization and ReLU. Checkpoints store its name and its submodules'."""

    @nn.compact
    def __call__(self, features: PlanarFeatures, mask: PlanarMask) -> PlanarFeatures:
        features = PlanarConv(_WIDTH, name="Conv_0")(features)
        return NormalizedReLU(name="OwnNorm_0")(features, compute_moments(features, mask), mask)


class Calibrator(nn.Module):
    """Maps a stage's reflectance to the next stage's input offset. Its blocks share weights."""

    @nn.compact
    def __call__(self, reflectance: PlanarFeatures, mask: PlanarMask) -> PlanarFeatures:
        features = _Layer()(reflectance * mask, mask)
        first_layer = _Layer()
        second_layer = _Layer()
        for _ in range(_BLOCK_COUNT):
            features += second_layer(first_layer(features, mask), mask)
        return reflectance - nn.sigmoid(PlanarConv(3, name="Conv_0")(features))
