"""Register a custom front-end, and train it like a built-in one."""

import tempfile
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp

import gcart_jax


class LearnedGamma(gcart_jax.GlobalCurve):
    """One exponent shared by all images. An image-dependent curve also defines `fit`."""

    start: float

    @nn.compact
    def tone(self, fitted: dict, values: jax.Array) -> jax.Array:
        exponent = self.param("exponent", lambda key: jnp.float32(self.start))
        return jnp.maximum(values, 1e-6) ** exponent


@gcart_jax.register_frontend
@dataclass(frozen=True)
class LearnedGammaConfig(gcart_jax.FrontendConfig):
    kind = "learned_gamma"

    start: float = gcart_jax.setting(1.0, "Initial value of the exponent.", above=0)

    def build(self) -> LearnedGamma:
        return LearnedGamma(self.start)


with tempfile.TemporaryDirectory() as run_directory:
    overrides = {"frontend.kind": "learned_gamma", "frontend.start": 0.8, "out": run_directory}
    small_run = {"data.train_limit": 128, "backbone.widths": [8], "backbone.blocks": [1]}
    model = gcart_jax.train("demo", overrides=overrides | small_run)
exponent = float(model.frontend_variables["params"]["exponent"])
print(f"The exponent went from 0.8 to {exponent:.3f}")
