"""gcart_photo's network, which reads a thumbnail and its histograms."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features, Images
from gcart_jax.frontends.gcart import Hypernetwork
from gcart_jax.frontends.thumbnails import compute_histogram_features
from gcart_jax.models.layers import build_convolution
from gcart_jax.ops.grids import average_pool
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

NetworkOutputs = tuple[Float32[Array, "batch _"], Features]

THUMBNAIL_SIZE = 32
_GRID_SIZE = 8
GLOBAL_OUTPUT_SIZES = {
    "gate_logit": 1,
    "curve": 3,
    "balance": 3,
    "black": 3,
    "saturation": 1,
    "desaturation": 1,
}


class CurveNetwork(nn.Module):
    """Maps a thumbnail to outputs for the whole photo, and three more for each cell of a grid."""

    width: int

    @nn.compact
    def __call__(self, thumbnail: Images) -> NetworkOutputs:
        mean_level = thumbnail.mean((1, 2, 3), keepdims=True) + 0.004
        # Relative to the mean level, the input is nearly invariant to exposure.
        relative = thumbnail / (thumbnail + mean_level)
        gray = relative.mean(-1, keepdims=True)
        y = np.linspace(-1, 1, THUMBNAIL_SIZE, dtype=np.float32)[None, :, None, None]
        planes = [
            4 * gray - 2,
            12 * (relative - gray),
            3 * thumbnail.mean(-1, keepdims=True) - 1,
            jnp.zeros_like(gray) + y,
        ]
        inputs = jnp.concatenate(planes, axis=-1)
        cells = nn.relu(build_convolution(self.width // 2, 3, 2)(inputs))
        cells = nn.relu(build_convolution(self.width, 3, 2)(cells))
        regions = nn.relu(build_convolution(self.width, 3, 2)(cells))
        global_features = [
            compute_histogram_features(jnp.sqrt(thumbnail + 1e-4)),
            compute_histogram_features(gray),
            jnp.log(thumbnail.mean((1, 2)) + 0.004) + 1.5,
            cells.mean((1, 2)),
            regions.mean((1, 2)),
            regions.max((1, 2)),
        ]
        hidden = jnp.concatenate(global_features, axis=-1)
        hidden = nn.relu(nn.Dense(3 * self.width, precision=HIGHEST_PRECISION)(hidden))
        context = nn.Dense(self.width // 2, precision=HIGHEST_PRECISION)(hidden)[:, None, None]
        local_features = [
            cells,
            average_pool(inputs, _GRID_SIZE),
            jnp.zeros_like(cells[..., :1]) + context,
        ]
        return (
            Hypernetwork(2 * self.width, (0.0,) * sum(GLOBAL_OUTPUT_SIZES.values()))(hidden),
            Hypernetwork(self.width, (0.0,) * 3)(jnp.concatenate(local_features, axis=-1)),
        )

    def predict_symmetrically(self, thumbnail: Images) -> NetworkOutputs:
        """Average the outputs for a thumbnail and for its mirror image."""
        outputs = self(jnp.concatenate([thumbnail, thumbnail[:, :, ::-1]]))
        # The ONNX converter cannot slice at a symbolic batch size.
        (global_outputs, mirrored_global), (local_outputs, mirrored_local) = (
            jnp.unstack(output.reshape(2, thumbnail.shape[0], *output.shape[1:]))
            for output in outputs
        )
        return (
            (global_outputs + mirrored_global) / 2,
            (local_outputs + mirrored_local[:, :, ::-1]) / 2,
        )
