"""A plug-in that registers a front-end, a backbone and a suite, for any command.

gcart train --plugin examples/plugin.py --config demo --out runs/mine \\
    --frontend.kind soft_clip --backbone.kind centred_mlp
gcart eval --plugin examples/plugin.py --run runs/mine --suite sensor
"""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp

import gcart_jax


class SoftClip(gcart_jax.GlobalCurve):
    """tanh(g · x / mean), with one learned g."""

    gain: float

    def fit(self, values: jax.Array, weights: jax.Array | None) -> dict:
        # For a large photo, `values` are its distinct values and `weights` are their counts.
        weights = jnp.ones_like(values) if weights is None else weights
        total = (values * weights).sum(-1, keepdims=True)
        return {"mean": total / jnp.maximum(weights.sum(-1, keepdims=True), 1)}

    @nn.compact
    def tone(self, fitted: dict, values: jax.Array) -> jax.Array:
        gain = self.param("gain", lambda key: jnp.float32(self.gain))
        return jnp.tanh(gain * values / (fitted["mean"] + 0.01))


@gcart_jax.register_frontend
@dataclass(frozen=True)
class SoftClipConfig(gcart_jax.FrontendConfig):
    kind = "soft_clip"

    gain: float = gcart_jax.setting(0.5, "Initial value of the gain.", above=0)

    def build(self) -> SoftClip:
        return SoftClip(self.gain)


class CentredMLP(nn.Module):
    """One hidden layer, on each image's difference from the mean training image."""

    width: int
    classes: int

    @nn.compact
    def __call__(self, images: jax.Array, training: bool = False) -> jax.Array:
        # `init` is called on training images, and only the collection `params` is trained.
        mean = self.variable("constants", "mean", lambda: images.mean(0, keepdims=True))
        features = nn.relu(nn.Dense(self.width)((images - mean.value).reshape(len(images), -1)))
        features = nn.Dropout(0.1, deterministic=not training)(features)
        return nn.Dense(self.classes, name="head")(features)


@gcart_jax.register_backbone
@dataclass(frozen=True)
class CentredMLPConfig(gcart_jax.BackboneConfig):
    kind = "centred_mlp"
    initial_images = 1000

    width: int = gcart_jax.setting(64, "Hidden units.", at_least=1)

    def build(self, classes: int) -> CentredMLP:
        return CentredMLP(self.width, classes)


def dead_pixels(key: jax.Array, images: jax.Array, fraction: float) -> jax.Array:
    return images * jax.random.bernoulli(key, 1 - fraction, (*images.shape[:3], 1))


def banding(key: jax.Array, images: jax.Array, levels: int) -> jax.Array:
    return jnp.round(images * (levels - 1)) / (levels - 1)


gcart_jax.register_suite(
    "sensor", {"dead_pixels": (dead_pixels, [0.01, 0.1, 0.5]), "banding": (banding, [16, 4])}
)
