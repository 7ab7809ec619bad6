"""A plug-in front-end: a gamma curve that maps each channel's mean to a learned level."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import gcart_jax


class AutoGamma(gcart_jax.GlobalCurve):
    def fit(self, values: Array, weights: Array | None) -> dict:
        return {"mean": jnp.average(values, -1, weights, keepdims=True).clip(0.01, 0.99)}

    @nn.compact
    def tone(self, fitted: dict, values: Array) -> Array:
        log_target = nn.log_sigmoid(self.param("target", nn.initializers.zeros, ()))
        return jnp.maximum(values, 1e-6) ** (log_target / jnp.log(fitted["mean"]))


@gcart_jax.register_frontend
class AutoGammaConfig(gcart_jax.FrontendConfig):
    kind = "auto_gamma"

    def build(self) -> AutoGamma:
        return AutoGamma()
