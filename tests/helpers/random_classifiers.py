"""Classifiers with random variables, for comparing an implementation with the reference."""

from functools import partial

import jax
import numpy as np

from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.evaluation.predictors import ApplyClassifier
from gcart_jax.models.classifier import build_classifier
from gcart_jax.ops.convolution import FOLDED_COLLECTION
from gcart_jax.runtime.dispatch import use_reference_implementations
from gcart_jax.runtime.sharding import constrain_sharded, replicate_to_devices
from tests.helpers.photos import convert_to_uint8, make_scene

# 32 channels are the minimum for Winograd's convolution.
SMALL_RESNET = ResNetConfig((32, 40), (1, 1), precision="float32")


def make_scene_images():
    """Return four 32x32 float images with spatial correlation and sensor noise."""
    pixels = np.stack([convert_to_uint8(make_scene(32, 32, seed), 20, seed) for seed in range(4)])
    return (pixels / 255).astype(np.float32)


def build_random_classifier(backbone, batch_shape):
    """Return a classifier, its variables with random BatchNorm values, and random images."""
    rng = np.random.default_rng(0)
    classifier = build_classifier(ClassifierConfig(backbone=backbone), 7)
    images = rng.random((*batch_shape, 3), np.float32)

    def sample_leaf(path, leaf):
        if leaf.ndim == 1:
            low, high = (0.5, 1.5) if path[-1].key in ("scale", "var") else (-0.2, 0.2)
            return rng.uniform(low, high, leaf.shape).astype(np.float32)
        return rng.normal(0, np.prod(leaf.shape[:-1]) ** -0.5, leaf.shape).astype(np.float32)

    shapes = jax.eval_shape(classifier.init, jax.random.key(0), images)
    return classifier, jax.tree.map_with_path(sample_leaf, shapes), images


def add_folded_collection(classifier, variables, images):
    apply = partial(classifier.apply, mutable=FOLDED_COLLECTION)
    folded = jax.jit(lambda variables, images: apply(variables, images)[1])(variables, images[:1])
    assert jax.tree.leaves(folded)
    return variables | folded


def run_reference(function, *arguments):
    """Call `function` with the reference implementations. The lambda avoids JAX's trace cache."""
    with use_reference_implementations():
        return jax.jit(lambda *arguments: function(*arguments))(*arguments)


def assert_trees_close(actual, expected, tolerance=1e-4):
    """Assert that each leaf's error is at most `tolerance` of the expected leaf's norm."""
    for actual_leaf, expected_leaf in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        error = np.linalg.norm(np.asarray(actual_leaf) - np.asarray(expected_leaf))
        assert error <= tolerance * np.linalg.norm(expected_leaf)


def run_sharded_inference():
    """Return the HLO of folded inference on a sharded batch, its logits, and the reference's."""
    classifier, variables, images = build_random_classifier(SMALL_RESNET, (12, 16, 16))
    folded = replicate_to_devices(add_folded_collection(classifier, variables, images))
    stacks = images.reshape(3, 4, 16, 16, 3)

    def compute_logits(variables, stacks):
        apply = ApplyClassifier(classifier)
        return jax.vmap(lambda images: apply(variables, constrain_sharded(images)))(stacks)

    executable = jax.jit(compute_logits).lower(folded, stacks).compile()
    expected = run_reference(compute_logits, variables, stacks)
    return executable.as_text(), np.asarray(executable(folded, stacks)), np.asarray(expected)
