"""The loss terms of GC-ART+'s recipe, through a whole classifier."""

import jax
import jax.numpy as jnp
import optax
from numpy.testing import assert_allclose

from gcart_jax.config.loading import load_config
from gcart_jax.models.classifier import build_classifier
from gcart_jax.training.classification_loss import ClassificationObjective

KEY = jax.random.key(0)
TINY_BACKBONE = {"backbone.widths": [2], "backbone.blocks": [1]}


def compute_consistency_penalty(night_fraction):
    """Return the penalty, and its gradient for the hypernetwork's output bias."""
    batch = jax.random.randint(KEY, (16, 8, 8, 3), 0, 255).astype(jnp.uint8), jnp.zeros(16, int)
    overrides = TINY_BACKBONE | {"augment.glare": 0, "augment.night": night_fraction}
    config = load_config(["gcart_plus"], overrides)
    objective = ClassificationObjective(build_classifier(config, 2), config.augment)

    def compute_penalty(variables):
        return objective.loss(KEY, variables, batch)[1].metrics["penalty"]

    @jax.jit
    def compute_penalty_and_gradient():
        variables = objective.initialize_variables(KEY, batch, {})
        penalty, gradients = jax.value_and_grad(compute_penalty)(variables)
        return penalty, gradients["params"]["frontend"]["hypernetwork"]["output"]["bias"]

    return compute_penalty_and_gradient()


def test_consistency_penalty_is_small_without_relighting():
    penalty, _ = compute_consistency_penalty(night_fraction=0)
    assert penalty < 0.02


def test_consistency_penalty_compares_with_image_before_relighting():
    penalty, gradient = compute_consistency_penalty(night_fraction=1)
    assert penalty > 0.3
    assert (abs(gradient) > 1e-4).all()


def test_label_smoothing_matches_optax():
    no_augmentation = {
        "augment.crop_padding": 0,
        "augment.brightness": [1, 1],
        "augment.flip": False,
    }
    config = load_config(["baseline"], TINY_BACKBONE | no_augmentation)
    classifier = build_classifier(config, 3)
    objective = ClassificationObjective(classifier, config.augment, label_smoothing=0.2)

    @jax.jit
    def compute_losses(pixels, labels):
        variables = objective.initialize_variables(KEY, (pixels, labels), {})
        (logits, _), _ = classifier.apply(variables, pixels, training=True, mutable=True)
        targets = optax.smooth_labels(jnp.eye(3)[labels], 0.2)
        actual, _ = objective.loss(KEY, variables, (pixels, labels))
        return actual, optax.softmax_cross_entropy(logits, targets).mean()

    pixels = jax.random.bits(KEY, (4, 8, 8, 3), jnp.uint8)
    assert_allclose(*compute_losses(pixels, jnp.arange(4) % 3), rtol=1e-5)
