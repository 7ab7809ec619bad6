"""The built-in methods by name: their configs, their front-ends and their weights files."""

import functools
from pathlib import Path
from typing import Any

from gcart_jax.config.frontends import FrontendConfig
from gcart_jax.config.keys import KIND_KEY
from gcart_jax.config.layers import Layer, build_configs
from gcart_jax.config.loading import (
    PACKAGE_DIRECTORY,
    find_config,
    list_built_in_configs,
    load_config,
    read_config,
)
from gcart_jax.config.schema import Config, is_in_section

DEFAULT_ENHANCER = "gcart_photo"
WEIGHTS_SUFFIX = ".safetensors"


def list_built_in_weights() -> dict[str, Path]:
    """Return the paths of the built-in enhancers' weights files, by name."""
    return {
        path.stem: path
        for path in sorted((PACKAGE_DIRECTORY / "weights").glob(f"*{WEIGHTS_SUFFIX}"))
    }


@functools.cache
def load_built_in_methods() -> dict[str, Config]:
    """Return the built-in configs that set `frontend.kind`, by name."""
    paths = list_built_in_configs().items()
    return {name: load_config([path]) for name, path in paths if KIND_KEY in read_config(path)}


def build_frontend_config(method: str, **settings: Any) -> FrontendConfig:
    """Return a front-end's config for use as a module, outside any enhancer's training.

    Args:
        method: A built-in config's name, or a front-end's kind.
        **settings: Values of `frontend` keys, without that prefix.

    Returns:
        The front-end's config.

    Raises:
        ConfigError: If `method` is unknown, or a setting is invalid or has no effect on the module.
    """
    built_in = read_config(find_config(method)) if method in list_built_in_configs() else {}
    values = {key: value for key, value in built_in.items() if is_in_section(key, "frontend")}
    overrides = {f"frontend.{name}": value for name, value in settings.items()}
    layers = [Layer(values or {KIND_KEY: method}), Layer.from_flags(overrides)]
    return build_configs([layers])[0].frontend
