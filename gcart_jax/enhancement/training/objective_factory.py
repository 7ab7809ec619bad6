"""Builds the objective that an enhancer's config selects."""

from collections.abc import Callable

from gcart_jax.arrays import Images, Logits
from gcart_jax.config.enhancer import EnhancerConfig
from gcart_jax.enhancement.training.cone import CONEObjective
from gcart_jax.enhancement.training.denoising import DenoisingObjective
from gcart_jax.enhancement.training.distillation import GuardObjective
from gcart_jax.enhancement.training.paired import PairedObjective
from gcart_jax.enhancement.training.zero_dce import ZeroDCEObjective
from gcart_jax.training.objective import Objective

_NO_REFERENCE_OBJECTIVES = {
    "cone": CONEObjective,
    "zero_dce": ZeroDCEObjective,
    "denoising": DenoisingObjective,
}


def build_enhancer_objective(
    config: EnhancerConfig, teacher: Callable[[Images], Logits] | None = None
) -> Objective:
    """Build the objective that `config.objective` names.

    Args:
        config: The run's config.
        teacher: A frozen, differentiable classifier. Only the guard objective uses it.

    Returns:
        The objective, for the front-end `config.frontend`.
    """
    if config.objective == "guard":
        return GuardObjective(config.frontend, teacher)
    if config.objective == "paired":
        has_only_pairs = not any(config.data.shares[1:])
        return PairedObjective(config.frontend, config.camera, has_only_pairs)
    return _NO_REFERENCE_OBJECTIVES[config.objective](config.frontend)
