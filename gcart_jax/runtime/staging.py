"""Output files that are verified under a temporary name before they become visible."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gcart_jax.errors import GcartError, wrap_errors
from gcart_jax.runtime.atomic_write import get_temporary_path


@contextmanager
def stage_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with its extension, and rename it to `path` on success.

    Unlike with `open_atomic`, the caller can inspect the complete file before it is visible.

    Raises:
        GcartError: If an `OSError` occurs. Every message names `path`, not the hidden path.
    """
    staged = get_temporary_path(path, f".staged{path.suffix}")
    try:
        with wrap_errors(f"Cannot write {path}", OSError):
            yield staged
            staged.replace(path)
    except GcartError as error:
        raise GcartError(str(error).replace(staged.name, path.name)) from error
    finally:
        with suppress(OSError):
            staged.unlink()


def is_disk_full(error: BaseException | None) -> bool:
    """Return whether `error` was caused by a full disk or an exceeded quota."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False
