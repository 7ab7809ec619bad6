"""The base classes of the objectives that train a front-end without a classifier."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import (
    Images,
    Mask,
    PaddedPhotos,
    Pixels,
    Variables,
    merge_variables,
    to_images,
)
from gcart_jax.config.frontends import FrontendConfig
from gcart_jax.config.photo_frontends import CONEConfig
from gcart_jax.enhancement.training.losses import Loss
from gcart_jax.errors import ConfigError
from gcart_jax.frontends.base import Frontend
from gcart_jax.training.objective import LossAux, Objective

PhotoBatch = Pixels | PaddedPhotos


@dataclass(frozen=True)
class EnhancerObjective(Objective):
    """An objective whose model is the front-end of `config`, under `params["frontend"]`."""

    config: FrontendConfig

    def initialize_frontend(
        self, key: PRNGKeyArray, images: Images, pretrained: Variables
    ) -> Variables:
        """Return the front-end's variables: those in `pretrained`, and random ones for the rest.

        Raises:
            ConfigError: If the front-end has no parameters.
        """
        params = self.config.build().init(key, images).get("params")
        if not params:
            raise ConfigError(f"frontend.kind {self.config.kind} has no parameters to train.")
        return merge_variables({"params": {"frontend": params}}, pretrained)

    def bind_frontend(self, params: Variables) -> Frontend:
        """Return the front-end, bound to `params["frontend"]`."""
        return self.config.build().bind({"params": params["frontend"]})


@dataclass(frozen=True)
class NoReferenceObjective(EnhancerObjective):
    """An objective on photos without targets. Its loss is a sum of terms, which are its metrics."""

    def initialize_variables(
        self, key: PRNGKeyArray, batch: PhotoBatch, pretrained: Variables
    ) -> Variables:
        images, _ = _unpack_batch(batch)
        return self.initialize_frontend(key, images, pretrained)

    def loss(
        self, key: PRNGKeyArray, variables: Variables, batch: PhotoBatch
    ) -> tuple[Loss, LossAux]:
        terms = self.compute_terms(key, variables["params"], *_unpack_batch(batch))
        metrics = dict(zip(self.metric_names, terms, strict=True))
        return sum(terms[1:], terms[0]), LossAux({}, metrics)

    def compute_terms(
        self, key: PRNGKeyArray, params: Variables, images: Images, mask: Mask
    ) -> list[Loss]:
        """Return one weighted term for each of `metric_names`. `mask` is False for padding."""
        raise NotImplementedError

    def get_setting(self, name: str) -> Any:
        """Return the config's `frontend.<name>`, or CONE's default if it has no such key."""
        return getattr(self.config, name, getattr(CONEConfig, name))


def to_nchw(images: Images) -> Array:
    """Move the channel axis of NHWC images to position 1."""
    return jnp.moveaxis(images, -1, 1)


def _unpack_batch(batch: PhotoBatch) -> tuple[Images, Mask]:
    if isinstance(batch, PaddedPhotos):
        return to_images(batch.pixels), batch.mask
    return to_images(batch), jnp.ones(batch.shape[:3], bool)
