"""Each whole backbone's CPU implementation against its reference one, which a GPU runs."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gcart_jax.config.backbones import FastNetConfig, ResNetConfig
from gcart_jax.evaluation.predictors import ApplyClassifier
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.runtime.dispatch import use_reference_implementations
from tests.helpers.random_classifiers import (
    SMALL_RESNET,
    add_folded_collection,
    assert_trees_close,
    build_random_classifier,
    make_scene_images,
    run_reference,
)

BOTTLENECK = replace(SMALL_RESNET, widths=(32, 32), block="bottleneck")
RESNETS = {
    "resnet18": ResNetConfig(precision="float32"),
    "basic_cifar": SMALL_RESNET,
    "basic_imagenet": replace(SMALL_RESNET, stem="imagenet"),
    "bottleneck_cifar": BOTTLENECK,
    "bottleneck_imagenet": replace(BOTTLENECK, stem="imagenet"),
}
TRAINING_BATCH_SHAPES = {
    "basic_cifar": (11, 32, 32),
    "basic_imagenet": (4, 33, 40),
    "bottleneck_cifar": (4, 9, 12),
    "bottleneck_imagenet": (4, 33, 40),
}


def compute_logits(classifier, variables, images):
    return classifier.apply(variables, images)[0]


@pytest.mark.parametrize(
    ("name", "batch_shape"),
    [
        ("resnet18", (8, 32, 32)),
        ("basic_cifar", (37, 29, 35)),
        ("basic_cifar", (2, 1, 1)),
        ("basic_imagenet", (4, 33, 40)),
        ("bottleneck_cifar", (4, 9, 12)),
        ("bottleneck_imagenet", (9, 130, 97)),
    ],
)
def test_resnet_folded_inference_matches_reference(name, batch_shape):
    classifier, variables, images = build_random_classifier(RESNETS[name], batch_shape)
    apply = partial(compute_logits, classifier)
    actual = jit_with_options()(apply)(add_folded_collection(classifier, variables, images), images)
    assert_trees_close(actual, run_reference(apply, variables, images))


@pytest.fixture(scope="module", params=TRAINING_BATCH_SHAPES)
def training_outputs(request):
    """The outputs of one training pass: the CPU implementation's, then the reference's."""
    name = request.param
    classifier, variables, images = build_random_classifier(
        RESNETS[name], TRAINING_BATCH_SHAPES[name]
    )

    def compute_loss(params, images):
        (logits, _), updated = classifier.apply(
            variables | {"params": params}, images, training=True, mutable=["batch_stats"]
        )
        return jnp.sin(logits).sum(), {"logits": logits, **updated}

    def compute_outputs(params, images):
        gradients, outputs = jax.grad(compute_loss, (0, 1), has_aux=True)(params, images)
        return outputs | {"gradients": gradients}

    arguments = variables["params"], images
    return jit_with_options()(compute_outputs)(*arguments), run_reference(
        compute_outputs, *arguments
    )


# Rounding flips the few ReLUs whose input is near zero, and each flip changes the gradients.
@pytest.mark.parametrize(
    ("output", "tolerance"), [("logits", 1e-4), ("batch_stats", 1e-4), ("gradients", 1e-2)]
)
def test_resnet_training_matches_reference(training_outputs, output, tolerance):
    actual, expected = training_outputs
    assert_trees_close(actual[output], expected[output], tolerance)


def test_only_the_cpu_resnet_uses_winograd_and_loops():
    classifier, variables, images = build_random_classifier(SMALL_RESNET, (2, 8, 8))

    def trace_resnet():
        return str(jax.make_jaxpr(partial(compute_logits, classifier))(variables, images))

    with use_reference_implementations():
        reference_jaxpr = trace_resnet()
    cpu_jaxpr = trace_resnet()
    for operation in ("convolve_transformed", "scan"):
        assert operation in cpu_jaxpr
        assert operation not in reference_jaxpr


def test_folded_inference_supports_vmap_and_input_gradients():
    classifier, variables, images = build_random_classifier(SMALL_RESNET, (16, 32, 32))
    stacks = images.reshape(2, 8, 32, 32, 3)

    def compute_outputs(variables, stacks):
        apply = jax.vmap(partial(compute_logits, classifier, variables))
        return apply(stacks), jax.grad(lambda stacks: jnp.sin(apply(stacks)).sum())(stacks)

    folded = add_folded_collection(classifier, variables, images)
    actual = jit_with_options()(compute_outputs)(folded, stacks)
    assert_trees_close(actual, run_reference(compute_outputs, variables, stacks), tolerance=1e-2)


def test_folded_reference_matches_unfolded_reference():
    backbone = RESNETS["bottleneck_imagenet"]
    classifier, variables, images = build_random_classifier(backbone, (2, 33, 40))
    with use_reference_implementations():
        folded = add_folded_collection(classifier, variables, images)
    apply = partial(compute_logits, classifier)
    actual = run_reference(apply, folded, images)
    assert_trees_close(actual, run_reference(apply, variables, images))


def test_folded_inference_reads_no_kernel_or_batch_norm_variable():
    classifier, variables, images = build_random_classifier(SMALL_RESNET, (2, 8, 8))

    def replace_with_nan(path, leaf):
        return leaf * np.nan if path[-2].key in ("conv", "norm") else leaf

    folded = add_folded_collection(classifier, variables, images)
    folded = jax.tree.map_with_path(replace_with_nan, folded)
    assert np.isfinite(jax.jit(partial(compute_logits, classifier))(folded, images)).all()


def test_vmap_over_images_is_merged_into_batch():
    classifier, variables, images = build_random_classifier(SMALL_RESNET, (15, 32, 32))
    folded = add_folded_collection(classifier, variables, images)
    apply = partial(ApplyClassifier(classifier), folded)

    def list_product_shapes(function, images):
        lines = jax.jit(function).lower(images).as_text().splitlines()
        return {line.split(" : ")[-1] for line in lines if "dot_general" in line and "<36x" in line}

    expected = list_product_shapes(apply, images)
    assert expected
    assert list_product_shapes(jax.vmap(apply), images.reshape(5, 3, 32, 32, 3)) == expected


def compute_fastnet_outputs(precision, variables, images):
    """Return the gradients for the parameters and the images, and the logits."""
    network = FastNetConfig((8, 12), precision=precision).build(3)

    def compute_loss(params, images):
        logits, _ = network.apply(variables | {"params": params}, images, True, mutable=True)
        return jnp.sin(logits).sum(), logits

    return jax.grad(compute_loss, (0, 1), has_aux=True)(variables["params"], images)


@pytest.fixture(scope="module")
def fastnet_reference():
    """FastNet's variables and images, and the reference implementation's outputs for them."""
    images = make_scene_images()
    variables = jax.jit(FastNetConfig((8, 12)).build(3).init)(jax.random.key(0), images)
    expected = run_reference(partial(compute_fastnet_outputs, "float32"), variables, images)
    return variables, images, expected


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.35)])
def test_fastnet_training_matches_reference(fastnet_reference, precision, tolerance):
    variables, images, expected = fastnet_reference
    lowered = jax.jit(partial(compute_fastnet_outputs, precision)).lower(variables, images)
    assert "stablehlo.convolution" not in lowered.as_text()
    assert_trees_close(lowered.compile()(variables, images), expected, tolerance)
