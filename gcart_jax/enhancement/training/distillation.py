"""The guard objective: trains a front-end for pretrained classifiers, without labels."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from gcart_jax.arrays import Images, Logits, Pixels, Variables, to_images
from gcart_jax.enhancement.training.base import EnhancerObjective
from gcart_jax.enhancement.training.degradations import degrade_images, jitter_tone
from gcart_jax.enhancement.training.gated_loss import (
    GATED_METRIC_NAMES,
    compute_gated_loss,
    compute_relative_error,
)
from gcart_jax.enhancement.training.losses import Loss
from gcart_jax.training.augment import random_flip
from gcart_jax.training.objective import LossAux

_NEGLIGIBLE_LOGIT_ERROR = 0.03  # As a fraction of the variance of the teacher's logits.
_PIXEL_WEIGHT = 0.1  # The pixel error keeps the output usable by classifiers besides the teacher.


@dataclass(frozen=True)
class GuardObjective(EnhancerObjective):
    """Matches a frozen teacher's logits on corrected images to its logits on the clean images.

    Without a teacher, only the pixels are compared.
    """

    teacher: Callable[[Images], Logits] | None

    metric_names = GATED_METRIC_NAMES

    def initialize_variables(
        self, key: PRNGKeyArray, batch: Pixels, pretrained: Variables
    ) -> Variables:
        return self.initialize_frontend(key, to_images(batch), pretrained)

    def loss(self, key: PRNGKeyArray, variables: Variables, batch: Pixels) -> tuple[Loss, LossAux]:
        flip_key, jitter_key, degradation_key = jax.random.split(key, 3)
        clean = jitter_tone(jitter_key, to_images(random_flip(flip_key, batch)))
        inputs, targets = degrade_images(degradation_key, clean)
        enhanced = self.bind_frontend(variables["params"]).enhance_ungated(inputs)
        errors = jnp.log1p(compute_relative_error(enhanced.images, targets))
        if self.teacher:
            logits = self.teacher(enhanced.images)
            target_logits = self.teacher(jax.lax.stop_gradient(targets))
            logit_errors = (logits - target_logits).var(-1) / (target_logits.var(-1).mean() + 1e-12)
            errors = jnp.log1p(logit_errors / _NEGLIGIBLE_LOGIT_ERROR) + _PIXEL_WEIGHT * errors
        return compute_gated_loss(errors, enhanced, inputs, targets)
