"""Zero-DCE's training objective (Guo et al., 2020)."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from gcart_jax.arrays import Images, Mask, Variables
from gcart_jax.enhancement.training import losses
from gcart_jax.enhancement.training.base import NoReferenceObjective, to_nchw


@dataclass(frozen=True)
class ZeroDCEObjective(NoReferenceObjective):
    """Zero-DCE's four losses, with the weights of its authors' code. It accepts any front-end.

    `variation` is the front-end's penalty, plus the total variation of its maps α if it has any.
    """

    metric_names = ("spatial", "exposure", "colour", "variation")

    def compute_terms(
        self, key: PRNGKeyArray, params: Variables, images: Images, mask: Mask
    ) -> list[losses.Loss]:
        output = self.bind_frontend(params)(images)
        penalty = jnp.asarray(output.penalty)
        maps = output.intermediates.get("alpha")
        enhanced = to_nchw(output.images)
        planar_mask = mask[:, None].astype(jnp.float32)
        return [
            losses.compute_spatial_loss(to_nchw(images), enhanced, planar_mask),
            10 * losses.compute_exposure_loss(enhanced, planar_mask, self.get_setting("exposure")),
            5 * losses.compute_color_loss(enhanced, planar_mask),
            penalty + (0 if maps is None else 200 * losses.compute_total_variation(maps)),
        ]
