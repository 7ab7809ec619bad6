from functools import partial

import jax
import numpy as np
import pytest

from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.models.resnet import ConvNorm, ResNet
from tests.helpers.random_classifiers import SMALL_RESNET, build_random_classifier

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def initial_params():
    resnet = ResNet(ResNetConfig((32, 64), (1, 1)), classes=100)
    images = np.zeros((1, 32, 32, 3), np.float32)
    return jax.device_get(jax.jit(resnet.init)(KEY, images)["params"])


def test_strided_convolution_pads_both_sides():
    layer = ConvNorm(1, stride=2, kernel_init=jax.nn.initializers.ones)
    features = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)
    output, _ = jax.jit(partial(layer.init_with_output, training=False))(KEY, features)
    assert output[0, 0, 0, 0] == pytest.approx(10, abs=1e-3)


def test_running_mean_has_momentum_0_9():
    layer = ConvNorm(1, size=1, kernel_init=jax.nn.initializers.ones)

    @jax.jit
    def update_statistics(features):
        variables = layer.init(KEY, features, False)
        return layer.apply(variables, features, True, mutable=["batch_stats"])[1]

    updated = update_statistics(np.full((2, 4, 4, 1), 10, np.float32))
    assert updated["batch_stats"]["norm"]["mean"].item() == pytest.approx(1.0)


def test_stem_and_head_are_initialized_uniformly_by_fan_in(initial_params):
    stem, head = initial_params["stem"], initial_params["head"]
    for array, fan_in in [(stem["conv"]["kernel"], 27), (head["kernel"], 64), (head["bias"], 64)]:
        assert 0.9 < abs(array).max() * fan_in**0.5 <= 1


def test_block_kernels_are_initialized_he_normal_by_fan_out(initial_params):
    kernel = initial_params["stage2_block1"]["first"]["conv"]["kernel"]
    assert kernel.std() == pytest.approx((2 / (9 * 64)) ** 0.5, rel=0.03)
    assert abs(kernel).max() > 3 * kernel.std(), "the distribution must not be truncated"


def test_last_batch_norm_scale_is_initialized_to_one(initial_params):
    assert (initial_params["stage2_block1"]["second"]["norm"]["scale"] == 1).all()


def test_init_omits_folded_collection():
    _, variables, _ = build_random_classifier(SMALL_RESNET, (2, 8, 8))
    assert set(variables) == {"params", "batch_stats"}


def test_training_with_all_collections_mutable_omits_folded_collection():
    classifier, variables, images = build_random_classifier(SMALL_RESNET, (2, 8, 8))
    apply = partial(classifier.apply, training=True, mutable=True)
    collections = set(jax.eval_shape(apply, variables, images)[1])
    assert collections == {"params", "batch_stats", "intermediates"}
