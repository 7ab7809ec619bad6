"""CONE's training objective."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import Images, Mask, Variables
from gcart_jax.enhancement.training import losses
from gcart_jax.enhancement.training.base import NoReferenceObjective, PhotoBatch, to_nchw
from gcart_jax.enhancement.training.calibrator import Calibrator
from gcart_jax.errors import ConfigError
from gcart_jax.training.objective import ParamPath


@dataclass(frozen=True)
class CONEObjective(NoReferenceObjective):
    """SCI's two losses on each stage's illumination, and Zero-DCE's three on the first output."""

    metric_names = ("fidelity", "smoothness", "exposure", "spatial", "colour")

    def initialize_variables(
        self, key: PRNGKeyArray, batch: PhotoBatch, pretrained: Variables
    ) -> Variables:
        planes = jnp.zeros((1, 3, 1, 1))
        calibrator = Calibrator().init(jax.random.fold_in(key, 1), planes, planes[:, :1])
        params = super().initialize_variables(key, batch, pretrained)["params"]
        return {"params": params | {"calibrator": calibrator["params"]}}

    def compute_terms(
        self, key: PRNGKeyArray, params: Variables, images: Images, mask: Mask
    ) -> list[losses.Loss]:
        frontend = self.bind_frontend(params)
        first_output = frontend(images, mask)
        if "illumination" not in first_output.intermediates:
            raise ConfigError(
                "train.objective cone needs the intermediate 'illumination', which frontend.kind "
                f"{self.config.kind} does not return. Choose another train.objective."
            )
        calibrator = Calibrator().bind({"params": params["calibrator"]})
        planes = to_nchw(images)
        enhanced = to_nchw(first_output.images)
        planar_mask = mask[:, None].astype(jnp.float32)
        stage_input = planes
        illumination = to_nchw(first_output.intermediates["illumination"])
        fidelity = smoothness = jnp.zeros(())
        for stage in range(self.get_setting("stages")):
            if stage > 0:
                reflectance = (planes / illumination).clip(0, 1)
                stage_input = planes + calibrator(reflectance, planar_mask)
                output = frontend(jnp.moveaxis(stage_input, 1, -1), mask)
                illumination = to_nchw(output.intermediates["illumination"])
            fidelity += losses.compute_fidelity_loss(stage_input, illumination, planar_mask)
            smoothness += losses.compute_smoothness_loss(
                stage_input, illumination, planar_mask, self.get_setting("smoothness_width")
            )
        return [
            self.get_setting("fidelity_weight") * fidelity,
            smoothness,
            losses.compute_exposure_loss(enhanced, planar_mask, self.get_setting("exposure")),
            losses.compute_spatial_loss(planes, enhanced, planar_mask),
            self.get_setting("colour_weight") * losses.compute_color_loss(enhanced, planar_mask),
        ]

    def get_learning_rate_factor(self, path: ParamPath, epoch: Array) -> Array | float:
        """Give the camera response's parameters their own rate, with a tenfold step decay."""
        if path != ("frontend", "response"):
            return 1.0
        decay_count = epoch // self.get_setting("equation_decay_epochs")
        return self.get_setting("equation_rate") * 0.1**decay_count
