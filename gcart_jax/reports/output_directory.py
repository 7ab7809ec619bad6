"""Writing a report's files, without replacing a file that an earlier report did not write."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from gcart_jax.errors import OutputConflictError
from gcart_jax.runtime.atomic_write import write_bytes, write_text

_MANIFEST = ".gcart-report"  # A line for each file, in the format of sha256sum.


def write_report_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, and remove an earlier report's other files unless they were edited.

    Args:
        directory: The output directory, which is created if it is missing.
        files: The content of each file, by name.

    Raises:
        OutputConflictError: If one of these files exists and is not an earlier report's unedited
            output. Nothing is written then.
    """
    replaceable = _find_replaceable_files(directory)
    for name in files:
        if name not in replaceable and os.path.lexists(directory / name):
            raise OutputConflictError(
                f"{directory / name} is not from an earlier report, or was edited since. "
                "Move it, or choose another --out."
            )
    entries = [_format_entry(name, content) for name, content in files.items()]
    # After an interrupt, each file may have either its old or its new content.
    _write_manifest(directory, [*replaceable.values(), *entries])
    for name, content in files.items():
        write_bytes(directory / name, content)
    for name in replaceable.keys() - files.keys():
        (directory / name).unlink()
    _write_manifest(directory, entries)


def _find_replaceable_files(directory: Path) -> dict[str, str]:
    """Return the manifest entry, by name, of each file that still matches its entry."""
    manifest = directory / _MANIFEST
    entries = manifest.read_text("utf-8", "replace").splitlines() if manifest.exists() else []
    names = {entry.partition("  ")[2] for entry in entries}
    actual_entries = {
        path.name: _format_entry(path.name, path.read_bytes())
        for path in directory.glob("*")
        if path.name in names and path.is_file()
    }
    return {name: entry for name, entry in actual_entries.items() if entry in entries}


def _format_entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _write_manifest(directory: Path, entries: Iterable[str]) -> None:
    write_text(directory / _MANIFEST, "".join(f"{entry}\n" for entry in entries))
