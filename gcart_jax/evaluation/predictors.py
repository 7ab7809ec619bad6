"""The interface between a model and the evaluation step, and its implementation for JAX."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from gcart_jax.arrays import Images, Logits, Variables
from gcart_jax.evaluation.step import (
    ApplyFunction,
    Batch,
    CorruptionSelection,
    Counts,
    Predictions,
    evaluation_step,
)
from gcart_jax.models.classifier import Guarded
from gcart_jax.runs.classifier import LoadedClassifier, apply_classifier
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.runtime.dispatch import merge_vmapped_axis
from gcart_jax.runtime.sharding import replicate_to_devices

_MAX_CACHED_STEPS = 16


class Predictor(Protocol):
    @property
    def supports_vmap(self) -> bool: ...

    def score_batch(
        self, batch: Batch, cells: CorruptionSelection, counts: Counts, chunk_size: int = 1
    ) -> tuple[Predictions, Counts]: ...


@dataclass(frozen=True)
class JaxPredictor:
    """A model that is traced into the step. Equal `apply` functions share their compilations."""

    apply: ApplyFunction
    variables: Variables
    supports_vmap: bool = True

    @classmethod
    def from_model(cls, model: LoadedClassifier) -> "JaxPredictor":
        return cls(
            ApplyClassifier(model.classifier), replicate_to_devices(model.inference_variables)
        )

    def score_batch(
        self, batch: Batch, cells: CorruptionSelection, counts: Counts, chunk_size: int = 1
    ) -> tuple[Predictions, Counts]:
        step = _jit_step(self.apply, chunk_size, cells.corruptions, batch.pixels.shape)
        return step(self.variables, batch, cells, counts)


@dataclass(frozen=True)
class ApplyClassifier:
    """A classifier's logits. Unlike a closure, it is equal for all runs of one architecture."""

    classifier: Guarded

    def __call__(self, variables: Variables, images: Images) -> Logits:
        apply = merge_vmapped_axis(functools.partial(apply_classifier, self.classifier))
        return apply(variables, images)


@functools.lru_cache(_MAX_CACHED_STEPS)
def _jit_step(apply: ApplyFunction, chunk_size: int, *cache_key: object) -> Callable[..., Any]:
    """Jit the step, once for each `cache_key`. Eviction frees the executables and `apply`."""

    def score_batch(*arguments: Any) -> tuple[Predictions, Counts]:
        return evaluation_step(apply, chunk_size, *arguments)

    return jit_with_options()(score_batch)
