"""GC-ART with ResNet-18 against stored outputs of the authors' PyTorch code."""

from functools import cache, partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gcart_jax.arrays import to_images
from gcart_jax.config.loading import load_config
from gcart_jax.models.classifier import build_classifier
from gcart_jax.training.classification_loss import ClassificationObjective
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer, TrainState
from tests.helpers.reference import generate_resnet_variables, load_gcart_params

NO_AUGMENTATION = {"augment.crop_padding": 0, "augment.flip": False, "augment.brightness": [1, 1]}


@pytest.fixture(scope="module")
def variables(reference):
    params, statistics = generate_resnet_variables(reference)
    return {
        "params": {"frontend": load_gcart_params(reference), "backbone": params},
        "batch_stats": {"backbone": statistics},
    }


def build_objective(precision):
    config = load_config(["gcart"], {"backbone.precision": precision, **NO_AUGMENTATION})
    return ClassificationObjective(build_classifier(config, 10), config.augment)


for_each_precision = pytest.mark.parametrize(
    ("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.1)]
)


@for_each_precision
def test_inference_logits_match_pytorch(reference, variables, precision, tolerance):
    apply = jax.jit(build_objective(precision).classifier.apply)
    logits, _ = apply(variables, to_images(jnp.asarray(reference["images"])))
    assert_allclose(logits, reference["system/logits_eval"], rtol=0, atol=tolerance)


@for_each_precision
def test_training_forward_pass_matches_pytorch(reference, variables, precision, tolerance):
    classifier = build_objective(precision).classifier
    apply = jax.jit(partial(classifier.apply, training=True, mutable=["batch_stats"]))
    (logits, _), updated = apply(variables, to_images(jnp.asarray(reference["images"])))
    assert_allclose(logits, reference["system/logits_train"], rtol=0, atol=tolerance)
    running_mean = updated["batch_stats"]["backbone"]["stem"]["norm"]["mean"]
    expected_mean = reference["system/stem_running_mean"]
    assert_allclose(running_mean, expected_mean, rtol=0, atol=min(tolerance, 5e-3))


@pytest.fixture(scope="module")
def train_three_steps(reference, variables):
    """Return a cached function from a precision to the results of three Adam steps."""
    examples = jax.device_put((reference["images"], reference["system/labels"].astype(np.int32)))
    config = load_config(["gcart"], {"train.batch_size": 4}).train

    @cache
    def train(precision):
        # Three copies of the batch make one epoch, so the learning rate stays at 1e-3.
        trainer = Trainer(build_objective(precision), Schedule(config, example_count=12))
        state = TrainState(
            step=jnp.int32(0),
            variables=jax.tree.map(jnp.array, variables),
            optimiser=jax.jit(trainer.optimiser.init)(variables["params"]),
            epoch_sums={name: jnp.zeros(()) for name in ("loss", "accuracy", "penalty")},
        )
        loss_sums = [0]
        for step in range(3):
            state = trainer.step(jax.random.key(0), state, examples, jnp.arange(12) % 4, 4)
            loss_sums.append(float(state.epoch_sums["loss"]))
            if step == 0:  # Adam's first moment is then 0.1 x the gradient.
                first_moments = state.optimiser["direction"].mu
                gradients = jax.tree.map(lambda moment: 10 * np.array(moment), first_moments)
        dtypes = {leaf.dtype.name for leaf in jax.tree.leaves(state.variables)}
        return SimpleNamespace(losses=np.diff(loss_sums) / 4, gradients=gradients, dtypes=dtypes)

    return train


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.02)])
def test_training_losses_match_pytorch(reference, train_three_steps, precision, tolerance):
    losses = train_three_steps(precision).losses
    assert_allclose(losses, reference["system/losses"], rtol=0, atol=tolerance)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_training_keeps_variables_in_float32(train_three_steps, precision):
    assert train_three_steps(precision).dtypes == {"float32"}


def test_training_gradients_match_pytorch(reference, train_three_steps):
    gradients = train_three_steps("float32").gradients
    stem_gradient = gradients["backbone"]["stem"]["conv"]["kernel"]
    hypernetwork_gradient = gradients["frontend"]["hypernetwork"]["output"]["kernel"]
    assert compute_relative_error(stem_gradient, reference["system/grad_stem"]) < 0.03
    assert compute_relative_error(hypernetwork_gradient, reference["system/grad_w2"]) < 0.01


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)
