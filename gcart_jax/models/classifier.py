"""The classifier: a front-end followed by a backbone, as one Flax module."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import ArrayLike

from gcart_jax.arrays import check_layout, to_images
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.errors import ConfigError
from gcart_jax.frontends.base import Enhanced

_BRIDGES = {
    "flax.nnx": "flax.nnx.bridge.to_linen(YourModel, *arguments)",
    "equinox": "a Linen module that holds the arrays from equinox.partition as a parameter",
}
"""For each library whose modules hold their own weights, the conversion to Linen parameters."""


class Guarded(nn.Module):
    """A front-end followed by a backbone.

    The front-end always runs in float32, because bfloat16 merges a low-contrast image's levels.

    Args:
        frontend: A `Frontend`, whose weights become this module's, or a trained `Enhancer`.
        backbone: A Linen module or a JAX function that takes NHWC float32 images.

    Raises:
        ConfigError: If either argument is an NNX or Equinox module.
    """

    frontend: Any  # `__call__` validates it.
    backbone: Callable[..., Any]

    def __post_init__(self) -> None:
        for name in ("frontend", "backbone"):
            _reject_stateful_module(name, getattr(self, name))
        super().__post_init__()

    def __call__(self, images: ArrayLike, *args: Any, **kwargs: Any) -> tuple[Any, Enhanced]:
        """Apply the front-end, then `backbone(enhanced_images, *args, **kwargs)`.

        Args:
            images: An NHWC RGB batch: uint8, uint16, or floats in [0, 1].

        Returns:
            The backbone's output, and the front-end's. Add the latter's `penalty` to the loss.

        Raises:
            ConfigError: If `frontend` is not callable, or `images` has an invalid shape or dtype.
        """
        if not callable(self.frontend):
            raise ConfigError(f"frontend must be a gcart_jax.frontend(...), got {self.frontend!r}.")
        images = jnp.asarray(images)
        check_layout(images, ranks=(4,))
        enhanced = self.frontend(to_images(images))
        return self.backbone(enhanced.images, *args, **kwargs), enhanced


def _reject_stateful_module(name: str, module: object) -> None:
    """Raise for an NNX or Equinox module, whose weights Linen would treat as constants."""
    if isinstance(module, nn.Module):  # This includes flax.nnx.bridge.ToLinen.
        return
    for library, bridge in _BRIDGES.items():
        if any(f"{base.__module__}.".startswith(f"{library}.") for base in type(module).__mro__):
            raise ConfigError(
                f"Guarded's {name} is a module of {library}, so its weights would not train. "
                f"Bridge it with {bridge}, or pass `lambda images: model(images)` to freeze it."
            )


def build_classifier(config: ClassifierConfig, classes: int) -> Guarded:
    """Build the front-end and the backbone that `config` describes, with `classes` outputs."""
    return Guarded(config.frontend.build(), config.backbone.build(classes))
