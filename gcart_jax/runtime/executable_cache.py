"""A disk cache of executables whose key needs no tracing, unlike that of JAX's own cache.

The key covers the package's source, the function, its arguments' types and static values, the
libraries, JAX's settings and the hardware. A call that such a key cannot describe is not cached.
"""

import dataclasses
import enum
import functools
import hashlib
import importlib.metadata
import logging
import os
import platform
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from gcart_jax.runtime.dispatch import is_cpu_tuning_enabled
from gcart_jax.runtime.executable_store import (
    SUFFIX,
    list_recent_entries,
    load_executable,
    log_errors,
    preload_executables,
    store_executable,
)

_log = logging.getLogger(__name__)
_PACKAGE_NAME = __name__.partition(".")[0]
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_PRELOAD_COUNT = 2  # A photo needs one executable to fit, and one to correct its tiles.
_CPU_FIELDS = re.compile(r"^(?:model name|flags|Features|CPU implementer|CPU part)\s*:.*", re.M)
_LOCK = threading.RLock()  # Shared by all functions, since `_disable_jax_cache` is process-wide.


class PersistentFunction:
    """Calls a function through executables that are stored on disk.

    Args:
        function: The function to compile. It must depend only on its arguments and on constants.
        jit_options: Keyword arguments of `jax.jit`, which must donate no argument.
        start_time_ns: A time before the package was imported. If a source file has changed since
            then, the cache is bypassed, because the file may differ from the imported code.
    """

    def __init__(
        self, function: Callable[..., Any], jit_options: Mapping[str, Any], start_time_ns: int
    ) -> None:
        self._jitted = jax.jit(function, **jit_options)
        self._jit_options = jit_options
        self._start_time_ns = start_time_ns
        self._static_indices = np.atleast_1d(jit_options.get("static_argnums", ())).tolist()
        self._executables: dict[object, Any] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        static_args = tuple(args[index] for index in self._static_indices)
        dynamic_args = [arg for index, arg in enumerate(args) if index not in self._static_indices]
        leaves, structure = jax.tree.flatten(dynamic_args)
        if kwargs or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self._jitted(*args, **kwargs)
        types = tuple((aval.shape, aval.dtype, aval.weak_type) for aval in map(jax.typeof, leaves))
        dynamic_signature = structure, types, is_cpu_tuning_enabled()
        signature = static_args, dynamic_signature
        if signature not in self._executables:
            with _LOCK:
                if signature not in self._executables:
                    path = self._get_entry_path(static_args, repr(dynamic_signature))
                    # XLA reports an unusable executable with several types, some only as it runs.
                    with log_errors(f"Cannot load the executable {path}", Exception):
                        if path:
                            executable = load_executable(path)
                            result = jax.block_until_ready(executable(*dynamic_args))
                            self._executables[signature] = executable
                            return result
                    self._executables[signature] = path and self._compile_entry(path, args)
        executable = self._executables[signature]
        return executable(*dynamic_args) if executable else self._jitted(*args)

    def _get_entry_path(self, static_args: tuple[Any, ...], dynamic_signature: str) -> Path | None:
        """Return the file of a call's executable, or None if the call cannot be cached."""
        directory = _get_directory()
        if directory is None:
            return None
        try:
            prefix = _digest_environment(self._start_time_ns)
            key = (
                sorted(jax.config.values.items()),
                _describe_function(self._jitted),
                repr(self._jit_options),
                _describe_value(static_args),
                dynamic_signature,
            )
        except (_UncacheableError, OSError) as error:
            _log.debug("Cannot cache %s: %r", self._jitted, error)
            return None
        return directory / (prefix + hashlib.sha256(repr(key).encode()).hexdigest() + SUFFIX)

    def _compile_entry(self, path: Path, args: tuple[Any, ...]) -> Any:
        with _disable_jax_cache():
            executable = self._jitted.lower(*args).compile()
        # The disk may be full, or the executable not serializable.
        with log_errors(f"Cannot store the executable {path}", Exception):
            store_executable(path, executable)
        return executable


def preload_recent_executables(start_time_ns: int) -> None:
    """Start loading the executables that this source and environment used last.

    Linking their kernels then overlaps the command's remaining imports. A wrong guess is unused.
    """
    with log_errors("Cannot preload executables", (_UncacheableError, OSError)):
        if directory := _get_directory():
            paths = list_recent_entries(directory, _digest_environment(start_time_ns))
            preload_executables(reversed(paths[:_PRELOAD_COUNT]))


class _UncacheableError(Exception):
    """A key cannot cover everything that determines the executable."""


@contextmanager
def _disable_jax_cache() -> Iterator[None]:
    """Force a compilation: a CPU executable from JAX's cache serializes without its kernels."""
    jax.config.update("jax_enable_compilation_cache", False)
    reset_cache()
    try:
        yield
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
        reset_cache()


def _get_directory() -> Path | None:
    """Return a subdirectory of JAX's cache, if that is enabled and local, and for one device."""
    settings = jax.config.values
    root = settings["jax_compilation_cache_dir"]
    is_local = root and "://" not in root and settings["jax_enable_compilation_cache"]
    # Without POSIX ownership, `load_executable` cannot tell who wrote a file.
    if not is_local or os.name != "posix" or jax.device_count() > 1:
        return None
    return Path(root, "executables")


@functools.cache
def _digest_source(start_time_ns: int) -> str:
    digest = hashlib.sha256()
    paths = sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
    for path in paths:
        digest.update(f"{path.relative_to(_PACKAGE_DIRECTORY)}\0".encode() + path.read_bytes())
    if not paths or max(path.stat().st_ctime_ns for path in paths) >= start_time_ns:
        raise _UncacheableError("The source is missing or was modified after the start.")
    return digest.hexdigest()


def _digest_environment(start_time_ns: int) -> str:
    """Digest all that decides whether an executable can be loaded in this process."""
    device = jax.devices()[0]
    cpu_info = Path("/proc/cpuinfo")
    cpu_fields = _CPU_FIELDS.findall(cpu_info.read_text()) if cpu_info.exists() else []
    description = (
        _digest_source(start_time_ns),
        (sys.version, jax.__version__, jaxlib.__version__, np.__version__),
        importlib.metadata.version("flax"),
        os.environ.get("XLA_FLAGS"),
        (device.platform, device.device_kind, device.client.platform_version),
        (platform.machine(), os.cpu_count(), sorted(set(cpu_fields)) or platform.node()),
    )
    return hashlib.sha256(repr(description).encode()).hexdigest()


def _describe_function(function: Any) -> str:
    """Return the qualified name of a top-level function or class of this package."""
    name = f"{function.__module__}.{function.__qualname__}"
    if name.partition(".")[0] != _PACKAGE_NAME or "<" in name:
        raise _UncacheableError(f"{name} is not a top-level name of {_PACKAGE_NAME}.")
    return name


def _describe_value(value: Any) -> object:
    """Convert a static argument to nested tuples, whose `repr` identifies it in any process."""
    value_type = type(value)
    if value is None or value_type in (bool, int, float, str):
        return value
    if value_type is tuple:
        return tuple(map(_describe_value, value))
    if isinstance(value, enum.Enum):
        return _describe_function(value_type), value.name
    if isinstance(value, tuple):
        return _describe_function(value_type), _describe_value(tuple(value))
    if dataclasses.is_dataclass(value_type):  # This includes Flax modules.
        fields = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
        return _describe_function(value_type), _describe_value(fields)
    raise _UncacheableError(f"A static argument has the unsupported type {value_type}.")
