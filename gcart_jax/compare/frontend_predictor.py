"""A predictor that runs one model after each front-end. Its logits have a leading method axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gcart_jax.arrays import Images, Variables
from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.preprocessing import PreprocessingConfig
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.tiling.whole_image import enhance_batch
from gcart_jax.evaluation.host_predictor import HostPredictor
from gcart_jax.evaluation.predictors import JaxPredictor, Predictor
from gcart_jax.evaluation.step import ApplyFunction
from gcart_jax.frontends.base import Frontend
from gcart_jax.runtime.sharding import replicate_to_devices


def apply_frontend(enhancer: Enhancer | None, images: Images) -> Images:
    """Return `images` after the front-end, or unchanged if `enhancer` is None."""
    return enhance_batch(enhancer.frontend, enhancer.variables, images) if enhancer else images


def build_frontend_predictor(model: ExternalModel, enhancers: Sequence[Enhancer]) -> Predictor:
    """Build a predictor whose method 0 has no front-end, and method i has `enhancers[i - 1]`."""
    if model.run_model is None:

        def predict(images: Images) -> np.ndarray:
            enhanced = [apply_frontend(enhancer, images) for enhancer in enhancers]
            return np.stack([model.compute_class_scores(batch) for batch in (images, *enhanced)])

        return HostPredictor(predict)
    classifier = JaxPredictor.from_model(model.run_model)
    frontends = tuple(enhancer.frontend for enhancer in enhancers)
    variables = {
        "classifier": classifier.variables,
        "frontends": replicate_to_devices([enhancer.variables for enhancer in enhancers]),
        "pooling": replicate_to_devices(model.pooling_matrix),
    }
    return JaxPredictor(
        _ApplyWithFrontends(frontends, model.preprocessing, classifier.apply), variables
    )


@dataclass(frozen=True)
class _ApplyWithFrontends:
    """Applies each front-end and then a run's classifier, inside the jitted evaluation step."""

    frontends: tuple[Frontend, ...]
    preprocessing: PreprocessingConfig
    apply_classifier: ApplyFunction

    def __call__(self, variables: Variables, images: Images) -> Float[Array, "method batch _"]:
        enhanced: list[Any] = [
            frontend.apply(frontend_variables, images, None, method="enhance_pixels")
            for frontend, frontend_variables in zip(
                self.frontends, variables["frontends"], strict=True
            )
        ]
        logits = jax.lax.map(
            lambda batch: self.apply_classifier(variables["classifier"], self.preprocessing(batch)),
            jnp.stack([images, *enhanced]),
        )
        if variables["pooling"] is None:
            return logits
        return jnp.matmul(jax.nn.softmax(logits), variables["pooling"], precision="highest")
