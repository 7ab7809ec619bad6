"""Atomic file writes: after a crash, a path holds either the old content or the new."""

import functools
import json
import os
import platform
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from gcart_jax.errors import wrap_errors

_TEMP_FILE_PREFIX = f".gcart-{zlib.crc32(platform.node().encode()):08x}-"


@contextmanager
def open_atomic(
    path: Path, mode: int = 0o666, permissions_from: Path | None = None
) -> Iterator[IO[bytes]]:
    """Open a temporary binary file, and rename it to `path` if the block succeeds.

    Args:
        path: The destination. Missing parent directories are created.
        mode: The permission bits, before the umask.
        permissions_from: A file whose permissions for other users the new file must not exceed.

    Raises:
        GcartError: If an `OSError` occurs, including in the block.
    """
    temporary_path = get_temporary_path(path)
    with wrap_errors(f"Cannot write {path}", OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_orphaned_files(path.parent)
        source_stat = permissions_from.stat() if permissions_from else None
        mode &= source_stat.st_mode | 0o600 if source_stat else mode
        try:
            temporary_path.unlink(missing_ok=True)
            with open(temporary_path, "wb", opener=functools.partial(os.open, mode=mode)) as file:
                file_stat = os.fstat(file.fileno())
                if source_stat and file_stat.st_gid != source_stat.st_gid and not mode & 0o004:
                    temporary_path.chmod(
                        file_stat.st_mode & 0o700
                    )  # The group differs from the source's.
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with open_atomic(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def get_temporary_path(path: Path, suffix: str = "") -> Path:
    """Return a hidden sibling of `path` that is unique to this host, process and thread."""
    return path.with_name(
        f"{_TEMP_FILE_PREFIX}{os.getpid()}-{threading.get_native_id()}.tmp{suffix}"
    )


@functools.cache
def _remove_orphaned_files(directory: Path) -> None:
    """Delete the temporary files of this host's dead processes, once for each `directory`."""
    for path in directory.glob(f"{_TEMP_FILE_PREFIX}*.tmp*"):
        process_id = path.name.removeprefix(_TEMP_FILE_PREFIX).partition("-")[0]
        with suppress(OSError, ValueError, OverflowError):
            if not psutil.pid_exists(int(process_id)):
                path.unlink()
