"""The latency of a comparison's model and of each front-end."""

import timeit
from collections.abc import Iterable
from functools import partial
from statistics import median

import numpy as np

from gcart_jax.arrays import Images
from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.frontend_predictor import apply_frontend
from gcart_jax.enhancement.enhancer import Enhancer

REPEAT_COUNT = 3
"""The number of timed calls. Their median excludes the first call, which compiles."""


def measure_latencies(
    model: ExternalModel, enhancers: Iterable[Enhancer], images: Images
) -> list[float]:
    """Return the median seconds per image of the model, followed by those of each front-end."""

    def enhance_to_host(enhancer: Enhancer) -> np.ndarray:
        return np.asarray(apply_frontend(enhancer, images))

    stages = [partial(model.compute_class_scores, images)]
    stages += [partial(enhance_to_host, enhancer) for enhancer in enhancers]
    return [
        median(timeit.repeat(stage, number=1, repeat=REPEAT_COUNT)) / len(images)
        for stage in stages
    ]
