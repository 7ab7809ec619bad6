"""The files of the executable cache: verified reads, eviction, and loading in the background."""

import hashlib
import logging
import os
import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jax.experimental.serialize_executable import deserialize_and_load, serialize

from gcart_jax.errors import GcartError
from gcart_jax.runtime.atomic_write import open_atomic

SUFFIX = ".executable"
_log = logging.getLogger(__name__)
_MAX_CACHE_BYTES = 2**27
_DIGEST_SIZE = hashlib.sha256().digest_size
_preloaded: dict[Path, Future[Any]] = {}


def load_executable(path: Path) -> Any:
    """Return the executable stored at `path`, waiting for `preload_executables` if that has it."""
    future = _preloaded.pop(path, None)
    executable = future.result() if future else _deserialize_entry(path)
    with log_errors(f"Cannot update the modification time of {path}", OSError):
        os.utime(path)  # Eviction and preloading are by modification time.
    return executable


def preload_executables(paths: Iterable[Path]) -> None:
    """Start loading `paths` in one background thread."""
    executor = ThreadPoolExecutor(1)
    _preloaded.update({path: executor.submit(_deserialize_entry, path) for path in paths})
    executor.shutdown(wait=False)


def store_executable(path: Path, executable: Any) -> None:
    """Write an entry, and evict the least recently used ones beyond `_MAX_CACHE_BYTES`."""
    payload = pickle.dumps(serialize(executable))
    with open_atomic(path, mode=0o600) as file:
        file.write(_digest_entry(path, payload) + payload)
    total_bytes = 0
    for entry in list_recent_entries(path.parent):
        total_bytes += entry.stat().st_size
        if total_bytes > _MAX_CACHE_BYTES:
            entry.unlink(missing_ok=True)


def list_recent_entries(directory: Path, prefix: str = "") -> list[Path]:
    """Return the entries whose names start with `prefix`, the most recently used first."""
    paths = directory.glob(f"{prefix}*{SUFFIX}")
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


@contextmanager
def log_errors(
    message: str, error_type: type[Exception] | tuple[type[Exception], ...]
) -> Iterator[None]:
    """Log an `error_type` at debug level instead of raising it, since the cache is optional."""
    try:
        yield
    except error_type as error:
        _log.debug("%s: %r", message, error, exc_info=True)


def _digest_entry(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _deserialize_entry(path: Path) -> Any:
    """Load an entry's payload, which is code, if it is intact and only this user can write it."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise GcartError(f"Another user can write {path}.")
        digest, payload = file.read(_DIGEST_SIZE), file.read()
    if digest != _digest_entry(path, payload):
        raise GcartError(f"The digest of {path} does not match.")
    return deserialize_and_load(*pickle.loads(payload))
