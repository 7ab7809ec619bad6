"""Registries of the components that plug-ins may add."""

import functools
import importlib.metadata
import logging
import pkgutil
import re
import sys
from collections import UserDict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from gcart_jax.config.settings import NAME_PATTERN
from gcart_jax.errors import ConfigError, wrap_errors

_logger = logging.getLogger(__name__)
T = TypeVar("T")
_ENTRY_POINT_GROUP = "gcart_jax.plugins"


class Registry(UserDict[str, T]):
    """Built-in entries by name, followed by those that plug-ins registered in this process.

    A built-in entry may be given as "module:name" within this package, to import it on first use.
    """

    def __init__(self, key: str, built_in_entries: Mapping[str, T | str]) -> None:
        super().__init__(cast(Mapping[str, T], built_in_entries))
        self.key = key
        self.built_in_names = frozenset(built_in_entries)
        self._digests: dict[str, str] = {}

    def __getitem__(self, name: str) -> T:
        entry = self.data[name]
        return pkgutil.resolve_name(f"{__package__}.{entry}") if isinstance(entry, str) else entry

    def add(self, name: str, entry: T) -> None:
        from gcart_jax.config.source_digest import digest_registering_source

        if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
            raise ConfigError(f"{self.key} must be letters, digits and _ . + -, got {name!r}.")
        if name in self.built_in_names:
            raise ConfigError(f"{self.key} {name} is built in. Choose another name.")
        self[name] = entry
        self._digests[name] = digest_registering_source([entry])

    def get_digest(self, name: str) -> str:
        """Return the digest of the code that registered `name`, or "" for a built-in entry."""
        return self._digests.get(name, "") if self.has(name) else ""

    def warn_if_changed(self, name: str, stored_digest: str | None, weights_path: Path) -> None:
        """Log a warning if the plug-in's code differs from the code that trained the weights."""
        if stored_digest and stored_digest != self.get_digest(name):
            _logger.warning(
                "The plug-in %s has changed since %s was trained. Results are of the new code.",
                self.get_origin(name),
                weights_path,
            )

    def has(self, name: object) -> bool:
        """Return whether `name` is registered, loading the installed plug-ins if necessary."""
        if str(name) not in self:
            load_installed_plugins()
        return str(name) in self

    def find(self, name: object) -> T:
        """Return the entry `name`, or raise a `ConfigError` that lists the choices."""
        if not self.has(name):
            raise ConfigError(
                f"{self.key} must be one of {', '.join(self)}, got {name!r}. "
                "Register another with --plugin FILE.py."
            )
        return self[str(name)]

    def get_origin(self, name: str) -> str | None:
        """Return the file or module that defines the class `name`, or None if it is built in."""
        if name in self.built_in_names:
            return None
        module = self[name].__module__
        return getattr(sys.modules.get(module), "__file__", None) or module


Corruptions = Mapping[str, tuple[Callable[..., Any], tuple[Any, ...]]]
SUITES: Registry[Corruptions] = Registry(
    "The suite", {"paper": {}, "camera": {}, "clean": {}, "cifar10c_lighting": {}}
)
"""The built-in suites are defined in `evaluation.suites`, since they need JAX."""
FILE_SUITE = "cifar10c"


RegisteredModel = tuple[Callable[..., Any], tuple[int, int] | None, Sequence[str] | None]
"""A prediction function, its input size and its class names."""
MODELS: Registry[RegisteredModel] = Registry("The model", {})


@functools.cache
def load_installed_plugins() -> None:
    for entry_point in importlib.metadata.entry_points(group=_ENTRY_POINT_GROUP):
        with wrap_errors(f"The installed plug-in {entry_point.name} failed", Exception):
            entry_point.load()
