"""The cache directory, file digests and hidden files."""

import hashlib
import os
from pathlib import Path

_SYSTEM_FILE_NAMES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")


def get_cache_directory() -> Path:
    """Return the directory of decoded datasets and compiled functions, which is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gcart-jax")
    return Path(os.environ.get("GCART_CACHE_DIR") or default).expanduser()


def digest_file(path: Path) -> bytes:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def is_hidden(name: str) -> bool:
    """Return whether `name` is an operating system's or a tool's file, such as `._cat.jpg`."""
    return name.startswith(".") or name in _SYSTEM_FILE_NAMES
