"""Test-time BatchNorm: each test batch is normalized by its own statistics, and no weight changes.

This is the baseline of Nado et al. (2020) and Schneider et al. (2020), with no source prior.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
from flax.errors import FlaxError

from gcart_jax.arrays import Images, Logits, Variables
from gcart_jax.errors import ConfigError, wrap_errors
from gcart_jax.evaluation.predictors import JaxPredictor
from gcart_jax.models.classifier import Guarded, build_classifier
from gcart_jax.models.layers import get_compute_dtype
from gcart_jax.runs.classifier import LoadedClassifier
from gcart_jax.runtime.sharding import replicate_to_devices


def build_adapting_predictor(model: LoadedClassifier) -> JaxPredictor:
    """Build a predictor whose BatchNorm layers use the statistics of one batch in one cell.

    Args:
        model: The classifier.

    Returns:
        The predictor. It does not vmap severities, so that each forward pass is a whole batch.

    Raises:
        ConfigError: If the backbone has no BatchNorm statistics.
    """
    config = model.run.config
    if "backbone" not in model.variables.get("batch_stats", {}):
        raise ConfigError(
            f"--adapt_batch_norm needs BatchNorm layers, and {config.backbone.kind} has none."
        )
    # In training mode, a frozen backbone would keep its statistics, and `auto` may be bfloat16.
    precision: Any = str(get_compute_dtype(config.backbone))
    config = replace(config, backbone=replace(config.backbone, learns="all", precision=precision))
    apply = _ApplyWithBatchStatistics(build_classifier(config, len(model.run.data.classes)))
    return JaxPredictor(apply, replicate_to_devices(model.variables), supports_vmap=False)


@dataclass(frozen=True)
class _ApplyWithBatchStatistics:
    """A classifier's logits in training mode, without dropout. Updated statistics are discarded."""

    classifier: Guarded

    def __call__(self, variables: Variables, images: Images) -> Logits:
        context = "--adapt_batch_norm cannot run this backbone in training mode"
        with wrap_errors(context, FlaxError), nn.intercept_methods(_skip_dropout):
            (logits, _), _ = self.classifier.apply(
                variables, images, training=True, mutable=["batch_stats"]
            )
        return logits


def _skip_dropout(
    call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], context: Any
) -> Any:
    if isinstance(context.module, nn.Dropout) and context.method_name == "__call__":
        return args[0] if args else kwargs["inputs"]
    return call(*args, **kwargs)
