"""The paired objective: supervised training on real and simulated pairs of input and target."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32, Int, PRNGKeyArray

from gcart_jax.arrays import Images, Variables
from gcart_jax.config.enhancer import CameraConfig
from gcart_jax.enhancement.training.base import EnhancerObjective
from gcart_jax.enhancement.training.camera import SceneKind, simulate_camera
from gcart_jax.enhancement.training.gated_loss import (
    GATED_METRIC_NAMES,
    compute_gated_loss,
    compute_relative_error,
)
from gcart_jax.enhancement.training.losses import Loss
from gcart_jax.frontends.base import Enhanced, Frontend
from gcart_jax.frontends.thumbnails import get_evenly_spaced_indices
from gcart_jax.training.objective import LossAux

SceneBatch = tuple[Float32[Array, "batch height width 6"], Int[Array, " batch"]]
"""Each scene's RGB followed by its reference's, and each scene's `SceneKind`."""

_CONTRAST_COLOR_WEIGHT = 4
_CROP_FRACTION = 0.06
_VISIBLE_LIFT = 3 / 255
_VISIBLE_GATE = 0.15


@dataclass(frozen=True)
class PairedObjective(EnhancerObjective):
    """The mean logarithm of each image's squared error, in the gated loss.

    With the logarithm, outliers do not dominate, and an ambiguous input gets a likely output
    instead of the mean one. A squared error favors low contrast and saturation, so a second term
    matches these to the target's.
    """

    camera: CameraConfig
    has_only_pairs: bool = False

    metric_names = GATED_METRIC_NAMES

    def initialize_variables(
        self, key: PRNGKeyArray, batch: SceneBatch, pretrained: Variables
    ) -> Variables:
        return self.initialize_frontend(key, batch[0][..., 3:], pretrained)

    def loss(
        self, key: PRNGKeyArray, variables: Variables, batch: SceneBatch
    ) -> tuple[Loss, LossAux]:
        scenes, kinds = batch
        if self.has_only_pairs:  # With constant kinds, XLA removes the camera simulator.
            kinds = jnp.full_like(kinds, SceneKind.PAIR)
        inputs, targets = simulate_camera(key, scenes[..., :3], scenes[..., 3:], kinds, self.camera)
        frontend = self.bind_frontend(variables["params"])
        enhanced = frontend.enhance_ungated(inputs)
        consistency_weight = getattr(self.config, "consistency", 0)
        if consistency_weight:
            inconsistency = _measure_inconsistency(frontend, inputs, enhanced)
            enhanced = enhanced._replace(
                penalty=enhanced.penalty + consistency_weight * inconsistency
            )
        errors = jnp.log1p(compute_relative_error(enhanced.images, targets))
        mismatch = _measure_contrast_color(enhanced.images) - _measure_contrast_color(targets)
        errors += _CONTRAST_COLOR_WEIGHT * jnp.square(mismatch).sum(-1)
        return compute_gated_loss(errors, enhanced, inputs, targets)


def _measure_inconsistency(frontend: Frontend, inputs: Images, enhanced: Enhanced) -> Loss:
    """Return how much a small crop changes the lift and the gate, for a quarter of the batch."""
    count = max(len(inputs) // 4, 1)
    crops = inputs[:count]
    for axis in (1, 2):
        length = inputs.shape[axis]
        margin = round(_CROP_FRACTION * length)
        crops = crops.take(margin + get_evenly_spaced_indices(length - margin, length), axis)
    cropped = frontend.enhance_ungated(crops)
    lifts = (enhanced.images - inputs)[:count].mean((1, 2, 3))
    lift_change = (cropped.images - crops).mean((1, 2, 3)) - lifts
    gates = jax.nn.sigmoid(enhanced.intermediates["need"][:count])
    gate_change = jax.nn.sigmoid(cropped.intermediates["need"]) - gates
    squared_change = jnp.square(lift_change / _VISIBLE_LIFT) + jnp.square(
        gate_change / _VISIBLE_GATE
    )
    return jnp.log1p(squared_change).mean()


def _measure_contrast_color(images: Images) -> Float32[Array, "batch 2"]:
    """Return the logarithms of local contrast and of colorfulness."""
    gray = images.mean(-1)
    contrast = sum(jnp.abs(jnp.diff(gray, axis=axis)).mean((1, 2)) for axis in (1, 2))
    colorfulness = jnp.abs(images - gray[..., None]).mean((1, 2, 3))
    return jnp.log(jnp.stack([contrast, colorfulness], axis=-1) + 0.02)
