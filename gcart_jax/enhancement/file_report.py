"""What `gcart enhance` did with each file, and the CSV file that lists it."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gcart_jax.runtime.atomic_write import write_bytes
from gcart_jax.runtime.csv_writer import render_csv

Action = Literal["enhanced", "copied", "converted", "kept", "skipped", "failed"]
UNCHANGED_ACTIONS = "copied", "converted"
UNCHANGED_REFERENCE_REASON = "The same_as photo needs no correction."


class FileResult(NamedTuple):
    """What was done with one file, or would be in a dry run.

    Attributes:
        input: The file's path.
        output: Its output's path, or None if it was skipped or failed.
        action: "enhanced", "copied", "converted", "kept", "skipped" or "failed".
        stops: The change of the mean level in stops, or None if there is no measured output.
        lost: The input's items, such as metadata, that the output does not keep.
        reason: Why the action is not "enhanced".
    """

    input: Path
    output: Path | None
    action: Action
    stops: float | None = None
    lost: tuple[str, ...] = ()
    reason: str = ""


def describe_copy(source: Path, target: Path) -> FileResult:
    """Return the result for a byte-for-byte copy of `source`."""
    return FileResult(source, target, "copied", 0.0, reason="It needs no change.")


def describe_output(
    source: Path, target: Path, is_changed: bool, stops: float = 0.0, lost: Sequence[str] = ()
) -> FileResult:
    """Return the result for an encoded or remuxed `source`, which is corrected if `is_changed`."""
    if is_changed:
        return FileResult(source, target, "enhanced", stops, tuple(lost))
    reason = f"It needs no change, except to become a {target.suffix} file."
    return FileResult(source, target, "converted", 0.0, tuple(lost), reason)


def is_report(path: Path) -> bool:
    """Return whether `path` is a readable file whose first row is the header of a report."""
    header = ",".join(FileResult._fields).encode()
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            first_line = file.readline(2 * len(header))
            return first_line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") == header
    return False


def write_report(path: Path, results: Sequence[FileResult]) -> None:
    """Write one row for each of the `results` atomically."""
    rows = [
        result._asdict()
        | {
            "input": str(result.input),
            "output": str(result.output or ""),
            "lost": ", ".join(result.lost),
        }
        for result in results
    ]
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    write_bytes(path, f"{render_csv(rows)}\n".encode("utf-8-sig", "backslashreplace"))
