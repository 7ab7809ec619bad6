"""A classifier's checkpoint, loaded for evaluation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax.errors import FlaxError

from gcart_jax.arrays import Images, Logits, Variables, digest_pytree
from gcart_jax.errors import wrap_errors
from gcart_jax.models.classifier import Guarded, build_classifier
from gcart_jax.ops.convolution import FOLDED_COLLECTION
from gcart_jax.runs.run import ClassifierRun, Run, require_classifier_run
from gcart_jax.runtime.batching import get_inference_batch_size
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.runtime.hardware import is_cpu_backend

_MISMATCH_MESSAGE = "The stored weights do not match the stored config"


@dataclass(frozen=True, eq=False)
class LoadedClassifier:
    run: ClassifierRun
    step: int
    digest: str
    """The SHA-256 of the variables, which identifies a result's weights."""
    classifier: Guarded = field(repr=False)
    variables: Variables = field(repr=False)

    @classmethod
    def from_checkpoint(cls, run: Run, step: int, variables: Variables) -> Self:
        run = require_classifier_run(run)
        classifier = build_classifier(run.config, len(run.data.classes))
        device_variables = jax.device_put(upcast_float16(variables))
        return cls(run, step, digest_pytree(variables), classifier, device_variables)

    @property
    def batch_size(self) -> int:
        """The number of images in one forward pass on one device."""
        factor = self.run.config.backbone.cpu_batch_factor if is_cpu_backend() else 1
        return factor * get_inference_batch_size(*self.run.data.image_size)

    @cached_property
    def inference_variables(self) -> Variables:
        """`variables`, with BatchNorm folded into each kernel and its transform precomputed."""
        if not self.run.config.backbone.folds_batch_norm:
            return self.variables
        # The first use may be inside a user's jitted function, and must not cache its tracers.
        with jax.core.eval_context(), wrap_errors(_MISMATCH_MESSAGE, FlaxError):
            image_size = tuple(self.run.data.image_size)
            return self.variables | _fold_batch_norm(self.classifier, image_size, self.variables)


def apply_classifier(classifier: Guarded, variables: Variables, images: Images) -> Logits:
    with wrap_errors(_MISMATCH_MESSAGE, FlaxError):
        return classifier.apply(variables, images)[0]


def upcast_float16(variables: Variables) -> Variables:
    """Convert a compact copy's float16 arrays to float32."""
    return jax.tree.map(lambda x: x.astype(np.float32) if x.dtype == np.float16 else x, variables)


@jit_with_options(static_argnums=(0, 1))
def _fold_batch_norm(classifier: Guarded, size: tuple[int, int], variables: Variables) -> Variables:
    """Return `FOLDED_COLLECTION`. The logits are unused, so XLA drops the forward pass."""
    return dict(
        classifier.apply(variables, jnp.zeros((1, *size, 3)), mutable=[FOLDED_COLLECTION])[1]
    )
