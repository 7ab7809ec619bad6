"""Loading a trained front-end from a run or a safetensors file, and writing such a file."""

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from gcart_jax.arrays import Variables, digest_pytree
from gcart_jax.config.frontends import FRONTENDS, FrontendConfig
from gcart_jax.config.keys import build_config
from gcart_jax.config.methods import build_frontend_config
from gcart_jax.config.schema import flatten_config
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.metadata import (
    read_bit_depth,
    read_training_images,
    write_bit_depth,
    write_training_images,
)
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import ModelError, wrap_errors
from gcart_jax.runs.resolve import SourceKind, read_checkpoint, resolve_frontend
from gcart_jax.runtime.threads import check_not_forked

if TYPE_CHECKING:
    from gcart_jax.runs.run import OpenPhotos, Run

_PARSE_ERRORS = (OSError, ValueError, AttributeError, KeyError, TypeError)


class FrontendWeights(NamedTuple):
    config: FrontendConfig
    variables: Variables
    bit_depth: BitDepth | None = None
    load_training_images: Callable[[], TrainingImages] = TrainingImages


def load_frontend_weights(
    name: str | os.PathLike[str], open_photos: "OpenPhotos | None" = None
) -> FrontendWeights:
    """Load a front-end's config and weights.

    Args:
        name: Built-in weights, a run, a safetensors file, or a method without parameters.
        open_photos: As for `Run.load_training_images`.

    Returns:
        The front-end, with its variables as host arrays.

    Raises:
        GcartError: If `name` is unknown or unreadable, or is a method that needs training.
    """
    check_not_forked()
    kind, path = resolve_frontend(name)
    if kind is SourceKind.RUN:
        run, _, variables = read_checkpoint(path)
        return extract_frontend_weights(run, variables, open_photos)
    if kind is SourceKind.FILE:
        return _read_safetensors(path)
    config = build_frontend_config(str(name))
    if _needs_weights(config):
        raise ModelError(
            f"{config.kind} has no built-in weights. Train it, and pass the run directory."
        )
    return FrontendWeights(config, {})


def extract_frontend_weights(
    run: "Run", variables: Variables, open_photos: "OpenPhotos | None" = None
) -> FrontendWeights:
    """Return the front-end within the `variables` of one of the run's checkpoints."""
    return FrontendWeights(
        run.config.frontend,
        select_submodule(variables, "frontend"),
        run.bit_depth,
        functools.partial(run.load_training_images, open_photos),
    )


def select_submodule(variables: Variables, name: str) -> Variables:
    """Return the variables of the top-level submodule `name`, in each collection that has any."""
    return {collection: tree[name] for collection, tree in variables.items() if name in tree}


def serialize_frontend_weights(weights: FrontendWeights) -> bytes:
    """Return a safetensors file whose metadata holds the config and the training images."""
    import safetensors.numpy

    arrays = flatten_dict(jax.device_get(weights.variables), sep="/")
    metadata = {
        "frontend": json.dumps(weights.config.to_dict()),
        "digest": digest_pytree(weights.variables),
        **write_bit_depth(weights.bit_depth),
        "plugin_digest": FRONTENDS.get_digest(weights.config.kind),
    }
    return safetensors.numpy.save(
        arrays, metadata | write_training_images(weights.load_training_images())
    )


@functools.lru_cache(32)
def _needs_weights(config: FrontendConfig) -> bool:
    frontend = config.build()
    return bool(jax.eval_shape(lambda: frontend.init(jax.random.key(0), jnp.zeros((1, 1, 1, 3)))))


def _read_safetensors(path: Path) -> FrontendWeights:
    import safetensors

    with (
        wrap_errors(f"Cannot read {path}", *_PARSE_ERRORS, safetensors.SafetensorError),
        safetensors.safe_open(path, "np") as file,
    ):
        metadata = file.metadata() or {}
        if "frontend" not in metadata:
            raise ModelError("it was not written by `gcart export`")
        config = build_config(
            dict(flatten_config(json.loads(metadata["frontend"]), "frontend."))
        ).frontend
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        variables = unflatten_dict(arrays, sep="/")
        if digest_pytree(variables) != metadata.get("digest"):
            raise ModelError("it is damaged, since its digest does not match")
        FRONTENDS.warn_if_changed(config.kind, metadata.get("plugin_digest"), path)
        return FrontendWeights(
            config,
            variables,
            read_bit_depth(metadata),
            functools.partial(read_training_images, metadata),
        )
