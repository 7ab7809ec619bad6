"""ResNet (He et al., 2016) as torchvision builds it, or with a 3x3 stem for small images."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp

from gcart_jax.arrays import Features, Images, Logits
from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.models.layers import (
    BatchNormAffine,
    build_convolution,
    get_compute_dtype,
    he_normal_fan_out,
    make_uniform_initializers,
)
from gcart_jax.ops.convolution import (
    FOLDED_COLLECTION,
    apply_stage,
    convolve_prepared,
    prepare_kernel,
)
from gcart_jax.runtime.hardware import HIGHEST_PRECISION


class ConvNorm(nn.Module):
    """A convolution and BatchNorm, both in the dtype of their input.

    If the variables have the folded collection, inference is one convolution and a bias.
    """

    width: int
    size: int = 3
    stride: int = 1
    kernel_init: nn.initializers.Initializer = he_normal_fan_out

    @nn.compact
    def __call__(self, features: Features, training: bool) -> Features:
        if not training and self.has_variable(FOLDED_COLLECTION, "kernel"):
            folded = self.variables[FOLDED_COLLECTION]
            return convolve_prepared(features, folded["kernel"], folded["bias"], self.stride)
        convolve = build_convolution(
            self.width,
            self.size,
            self.stride,
            use_bias=False,
            dtype=features.dtype,
            kernel_init=self.kernel_init,
            name="conv",
        )
        features = convolve(features)
        gain, bias = BatchNormAffine(name="norm")(features, training)
        # `init` and `mutable=True` make every collection mutable, and must not add this one.
        if self.is_mutable_collection(FOLDED_COLLECTION) and not self.is_mutable_collection(
            "batch_stats"
        ):
            kernel = convolve.variables["params"]["kernel"] * gain
            self.put_variable(FOLDED_COLLECTION, "kernel", prepare_kernel(kernel, self.stride))
            self.put_variable(FOLDED_COLLECTION, "bias", bias)
        return (features * gain + bias).astype(features.dtype)


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions plus a shortcut, which is projected where the shape changes."""

    width: int
    stride: int

    @nn.compact
    def __call__(self, features: Features, training: bool) -> Features:
        residual = ConvNorm(self.width, stride=self.stride, name="first")(features, training)
        residual = ConvNorm(self.width, name="second")(nn.relu(residual), training)
        return _add_shortcut(features, residual, self.stride, training)


class BottleneckBlock(nn.Module):
    """1x1, 3x3 and 1x1 convolutions, the last with 4 x `width` channels. The 3x3 one is strided."""

    width: int
    stride: int

    @nn.compact
    def __call__(self, features: Features, training: bool) -> Features:
        residual = nn.relu(ConvNorm(self.width, 1, name="first")(features, training))
        residual = ConvNorm(self.width, 3, self.stride, name="second")(residual, training)
        residual = ConvNorm(4 * self.width, 1, name="third")(nn.relu(residual), training)
        return _add_shortcut(features, residual, self.stride, training)


def _add_shortcut(features: Features, residual: Features, stride: int, training: bool) -> Features:
    width = residual.shape[-1]
    if stride != 1 or features.shape[-1] != width:
        features = ConvNorm(width, 1, stride, name="shortcut")(features, training)
    return nn.relu(features + residual)


class ResNet(nn.Module):
    """Stages of residual blocks, each after the first at half the resolution, and a linear head."""

    config: ResNetConfig
    classes: int

    @nn.compact
    def __call__(self, images: Images, training: bool = False) -> Logits:
        config = self.config
        training = training and config.learns == "all"  # A frozen backbone keeps its statistics.
        stem_stride = 4 if config.stem == "imagenet" else config.stem_stride
        features = images
        for stage, width in enumerate(config.widths):
            blocks = partial(ResNet._apply_blocks, stage=stage, training=training)
            features = apply_stage(blocks, self, features, 2 if stage else stem_stride, width)
            self.sow("intermediates", "features", features)
        initializers = make_uniform_initializers(features.shape[-1])
        head = nn.Dense(self.classes, precision=HIGHEST_PRECISION, name="head", **initializers)
        return head(features.mean((1, 2), dtype=jnp.float32))

    @nn.nowrap
    def _apply_blocks(self, features: Features, stage: int, training: bool) -> Features:
        """Apply the blocks of one stage. Stage 0 starts with the stem."""
        if stage == 0:
            features = self._apply_stem(features, training)
        block_type = ResidualBlock if self.config.block == "basic" else BottleneckBlock
        for block in range(self.config.blocks[stage]):
            stride = 2 if stage > 0 and block == 0 else 1
            name = f"stage{stage + 1}_block{block + 1}"
            features = block_type(self.config.widths[stage], stride, name=name)(features, training)
        return features

    @nn.nowrap
    def _apply_stem(self, images: Images, training: bool) -> Features:
        width = self.config.widths[0]
        dtype = get_compute_dtype(self.config)
        if self.config.stem == "cifar":
            kernel_init = make_uniform_initializers(3 * 3 * 3)["kernel_init"]
            stem = ConvNorm(width, 3, self.config.stem_stride, kernel_init, name="stem")
            return nn.relu(stem(images.astype(dtype), training))
        from gcart_jax.ops.pooling import max_pool_nonnegative

        mean, std = jnp.array([self.config.mean, self.config.std]).reshape(2, 1, 1, 1, 3)
        normalized = ((images - mean) / std).astype(dtype)
        features = ConvNorm(width, 7, 2, name="stem")(normalized, training)
        return max_pool_nonnegative(nn.relu(features))
