"""The plug-in API: functions that add to the registries, and the loader of `--plugin` files."""

import os
import sys
import traceback
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from gcart_jax.config.backbones import BACKBONES, BackboneConfig
from gcart_jax.config.frontends import FRONTENDS, FrontendConfig
from gcart_jax.config.registry import FILE_SUITE, MODELS, SUITES
from gcart_jax.errors import ConfigError, wrap_errors


def register_frontend(config: type[FrontendConfig]) -> type[FrontendConfig]:
    """Register a front-end for this process. Use it as a class decorator.

    Args:
        config: A frozen `FrontendConfig` dataclass with a `kind` and a `build` method. Its fields
            become `frontend` config keys and flags.

    Returns:
        `config`, unchanged.

    Raises:
        GcartError: If `config.kind` is a built-in kind or is not a valid name.
    """
    FRONTENDS.add(config.kind, config)
    return config


def register_backbone(config: type[BackboneConfig]) -> type[BackboneConfig]:
    """Register a backbone for this process. Use it as a class decorator.

    Args:
        config: A frozen `BackboneConfig` dataclass with a `kind` and a `build` method. Its fields
            become `backbone` config keys and flags.

    Returns:
        `config`, unchanged.

    Raises:
        GcartError: If `config.kind` is a built-in kind or is not a valid name.
    """
    BACKBONES.add(config.kind, config)
    return config


def register_suite(
    name: str, corruptions: Mapping[str, tuple[Callable[..., Any], Iterable[Hashable]]]
) -> None:
    """Register a corruption suite for this process.

    Args:
        name: The suite's name in `--suite`, `sweep.suites`, `evaluate` and `corrupt`.
        corruptions: `{corruption: (function, severities)}`. `function(key, images, severity)` is
            JAX code that maps float32 NHWC images in [0, 1] to images of the same shape. It
            receives each of `severities` as listed, and its output is clipped to [0, 1].

    Raises:
        GcartError: If `corruptions` is empty or malformed, or a name is invalid or reserved.
    """
    context = "corruptions must be {corruption: (function, severities)}"
    with wrap_errors(context, TypeError, ValueError, AttributeError):
        suite = {
            str(corruption): (function, tuple(severities))
            for corruption, (function, severities) in corruptions.items()
        }
        hash(tuple(suite.values()))  # They become cache keys of compiled functions.
        is_complete = all(
            callable(function) and severities for function, severities in suite.values()
        )
        if not suite or not is_complete:
            raise ConfigError("it needs a corruption, and each needs a function and a severity")
        if name in (FILE_SUITE, "pairs") or {"clean", "mean"} & suite.keys():
            raise ConfigError(
                f"the suite names {FILE_SUITE} and pairs, and the corruption names clean and "
                "mean, are reserved"
            )
    SUITES.add(name, suite)


def register_model(
    name: str,
    function: Callable[..., Any],
    size: tuple[int, int] | None = None,
    classes: Sequence[str] | None = None,
) -> None:
    """Register a prediction function for `gcart compare --model`, for this process.

    Args:
        name: The value of `--model` that selects the function.
        function: Maps a NumPy batch of float32 NHWC images in [0, 1] to one row of class scores
            per image.
        size: The height and width of its input, if it requires one size.
        classes: The class name of each output, if they are known.

    Raises:
        GcartError: If `function` is not callable, or `name` is not a valid name.
    """
    if not callable(function):
        raise ConfigError(f"The model {name} must be a function, got {function!r:.80}.")
    MODELS.add(name, (function, size and (size[0], size[1]), classes))


def load_plugin(path: Path) -> None:
    """Execute the file `path` as a module, so that its `__main__` block does not run."""
    name = f"gcart_plugin_{zlib.crc32(os.fsencode(path.resolve())):08x}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    directory = str(path.resolve().parent)
    if directory not in sys.path:
        sys.path.append(directory)  # Like a script, it may import its sibling files.
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == str(path)]
        location = f"{path}, line {line_numbers[-1]}" if line_numbers else path
        raise ConfigError(
            f"The plug-in {location} failed: {type(error).__name__}: {error}"
        ) from error
