"""The loss terms that the paired and guard objectives share."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images
from gcart_jax.enhancement.training.losses import Loss
from gcart_jax.frontends.base import Enhanced
from gcart_jax.training.objective import LossAux

GATED_METRIC_NAMES = ("error", "need", "penalty")

_NEGLIGIBLE_MSE = 5e-4  # A PSNR of 33 dB.
_CLEAN_IMAGE_WEIGHT = 0.1


def compute_gated_loss(
    errors: Float32[Array, " batch"], enhanced: Enhanced, inputs: Images, targets: Images
) -> tuple[Loss, LossAux]:
    """Sum the mean error, the gate's binary cross-entropy and the front-end's penalty.

    A gated front-end has the intermediate `need`: the logit that an input is degraded, which means
    that its PSNR is below 33 dB. Its errors on the other inputs have a weight of 0.1.

    Args:
        errors: Each image's error, before gating.
        enhanced: The front-end's output.
        inputs: The front-end's input.
        targets: The expected output.

    Returns:
        The loss, and its three terms as metrics.
    """
    gate_loss = jnp.zeros(())
    if "need" in enhanced.intermediates:
        is_degraded = compute_relative_error(inputs, targets) > 1
        gate_logits = enhanced.intermediates["need"].ravel()
        gate_loss = optax.sigmoid_binary_cross_entropy(gate_logits, is_degraded)
        errors *= jnp.where(is_degraded, 1, _CLEAN_IMAGE_WEIGHT)
    terms = {
        "error": errors.mean(),
        "need": gate_loss.mean(),
        "penalty": jnp.mean(enhanced.penalty),
    }
    return terms["error"] + terms["need"] + terms["penalty"], LossAux({}, terms)


def compute_relative_error(images: Images, targets: Images) -> Float32[Array, " batch"]:
    """Return each image's mean squared error, divided by the error at a PSNR of 33 dB."""
    return jnp.square(images - targets).mean((1, 2, 3)) / _NEGLIGIBLE_MSE
