"""An on-disk LRU cache for arrays that are slow to compute, such as decoded splits."""

import hashlib
import logging
import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gcart_jax.errors import GcartError
from gcart_jax.runtime.atomic_write import open_atomic
from gcart_jax.runtime.files import digest_file, get_cache_directory

_log = logging.getLogger(__name__)

_DECODER_VERSION = 4  # Increment this when a reader decodes the same files differently.
MAX_BYTES = 16 * 2**30
MAX_ENTRIES = 256


class CacheKey(NamedTuple):
    name: str
    """Identifies one entry, such as one split of one source at one size."""
    content_digest: str
    """Changes whenever the arrays could, and so invalidates the entry."""


def digest_files(root: Path, files: Iterable[Path]) -> str:
    """Return the SHA-256 of the files' contents and of their paths relative to `root`."""
    digest = hashlib.sha256()
    for path in files:
        name = path.relative_to(root) if path.is_relative_to(root) else path
        digest.update(os.fsencode(name) + b"\0" + digest_file(path))
    return digest.hexdigest()


def load_or_compute(
    key: CacheKey, compute: Callable[[], dict[str, Any]], max_bytes: float = math.inf
) -> dict[str, Any]:
    """Load an intact entry of up to `max_bytes`, or call `compute` and store it if all arrays."""
    name_digest = hashlib.sha256(os.fsencode(key.name)).hexdigest()[:32]
    path = get_cache_directory() / "data" / f"v{_DECODER_VERSION}-{name_digest}.npz"
    # The entry may be missing or corrupt, and a corrupt zip file can raise almost any exception.
    with suppress(Exception), path.open("rb") as file, np.load(file) as entry:
        if path.stat().st_size <= max_bytes and str(entry["content"]) == key.content_digest:
            arrays = {name: entry[name] for name in entry.keys() - {"content", "check"}}
            if str(entry["check"]) == _describe_layout(arrays):
                with suppress(OSError):
                    os.utime(path)
                return arrays
    arrays = compute()
    if all(isinstance(value, np.ndarray) for value in arrays.values()):
        try:
            with open_atomic(path, mode=0o600) as output:  # The images may be private.
                layout = _describe_layout(arrays)
                np.savez(output, content=key.content_digest, check=layout, **arrays)
        except GcartError as error:
            _log.warning("%s The images will be decoded again next time.", error)
        _evict_entries(path.parent)
    return arrays


def _evict_entries(directory: Path) -> None:
    """Delete the least recently used entries that exceed the limits, but never the newest."""
    with suppress(OSError):  # Another process may be evicting concurrently.
        entries = [(path.stat(), path) for path in directory.glob("v*.npz")]
        entries.sort(key=lambda entry: -entry[0].st_mtime_ns)
        total_bytes = 0
        for index, (status, path) in enumerate(entries):
            total_bytes += status.st_size
            if index and (total_bytes > MAX_BYTES or index >= MAX_ENTRIES):
                path.unlink()


def _describe_layout(arrays: dict[str, np.ndarray]) -> str:
    """Describe the arrays' headers. A corrupt one can end a read before the CRC is checked."""
    layouts = ((name, item.shape, item.dtype.str, item.strides) for name, item in arrays.items())
    return repr(sorted(layouts))
