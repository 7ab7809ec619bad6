"""The record of what determined each file in an output directory of `gcart enhance`."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcart_jax.enhancement.file_plan import FilePlan, Job, group_sequences
from gcart_jax.enhancement.file_report import FileResult
from gcart_jax.errors import OutputConflictError, wrap_errors
from gcart_jax.runtime.files import digest_file

MANIFEST_NAME = ".gcart-manifest"
_KEPT_REASON = "It was written earlier, from the same input and settings."


class _Record(NamedTuple):
    path: str
    """Relative to the output directory."""
    output_digest: str
    key: str
    """The digest of the settings and of every input that the output depends on."""
    stops: float | None = None
    lost: Sequence[str] = ()
    """Like `stops`, it is stored so that a later report can describe a kept output."""


class Manifest:
    """An append-only log with one JSON line for each output that was written.

    A line is appended before its file is renamed into place, and it holds the file's digest. So
    after a kill every visible output has its line, and no line can match another file.

    Args:
        directory: The output directory, which need not exist yet.
        plan: The jobs whose outputs go there.
        settings: Everything besides the inputs and `plan.fps` that determines an output.
    """

    def __init__(self, directory: Path, plan: FilePlan, settings: str) -> None:
        self._directory = directory
        self._jobs = plan.jobs
        self._settings = settings
        self._path = directory / MANIFEST_NAME
        self._records: dict[tuple[str, str], dict[str, _Record]] = {}
        """The records of each relative path and output digest, by key."""
        with wrap_errors(f"Cannot read {self._path}", OSError):
            lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        for line in lines:
            with suppress(ValueError, TypeError):  # A kill or a full disk may truncate a line.
                record = _Record(**json.loads(line))
                self._records.setdefault(record[:2], {})[record.key] = record
        self._frame_keys: dict[Job, str] = {}
        if plan.fps is not None:
            for jobs in group_sequences(plan.jobs):
                key = f"{settings} at {float(plan.fps)} fps"
                for job in jobs:  # A frame's result depends on every earlier frame.
                    key = self._frame_keys[job] = _extend_key(key, job.source)

    def compute_key(self, job: Job) -> str:
        """Return the digest of everything that determines the output of `job`."""
        return self._frame_keys.get(job) or _extend_key(self._settings, job.source)

    def find_reusable_outputs(self) -> dict[Job, FileResult]:
        """Return the jobs whose output exists, with the description of that output.

        Raises:
            OutputConflictError: If an existing output is not recorded as the result of its job.
        """
        reusable = {}
        conflicts = []
        for job in self._jobs:
            recorded = {path: self._get_records(path) for path in job.output_paths if path.exists()}
            if not recorded:
                continue
            key = self.compute_key(job)
            for path, records in recorded.items():
                if key in records:
                    stops, lost = records[key].stops, tuple(records[key].lost)
                    reusable[job] = FileResult(job.source, path, "kept", stops, lost, _KEPT_REASON)
            if job not in reusable:
                conflicts.append(next(iter(recorded.items())))
        if conflicts:
            path, records = conflicts[0]
            cause = (
                "was made from another input, or with other flags, weights or plug-in source"
                if records
                else f"exists, and {MANIFEST_NAME} has no record of its content"
            )
            summary = (
                f" {len(conflicts):,} outputs conflict in total." if len(conflicts) > 1 else ""
            )
            raise OutputConflictError(
                f"{path} {cause}.{summary} Add --overwrite to replace the outputs, "
                "or choose another OUTPUT."
            )
        return reusable

    def record_output(self, job: Job, key: str, result: FileResult, staged: Path) -> None:
        """Record the file `staged` as the output of `job`, before it is renamed `result.output`.

        An earlier result of a HEIC photo under its other extension is deleted.
        """
        target = result.output
        assert target is not None
        digest = digest_file(staged).hex()
        record = _Record(self._get_relative_path(target), digest, key, result.stops, result.lost)
        if key not in self._records.get(record[:2], ()):
            with self._path.open("ab") as file:
                # The newline comes first, to end a truncated line.
                file.write(b"\n" + json.dumps(record._asdict()).encode())
                file.flush()
                os.fsync(file.fileno())
        for path in job.output_paths:
            if path != target and path.exists() and self._get_records(path):
                path.unlink()

    def _get_records(self, path: Path) -> dict[str, _Record]:
        """Return the records of the current content of `path`, by key."""
        with wrap_errors(f"Cannot read {path}", OSError):
            return self._records.get((self._get_relative_path(path), digest_file(path).hex()), {})

    def _get_relative_path(self, path: Path) -> str:
        return path.relative_to(self._directory).as_posix()


def _extend_key(key: str, source: Path) -> str:
    try:
        input_digest = digest_file(source).hex()
    except OSError:  # The error is reported when the file is decoded.
        input_digest = "unreadable"
    return hashlib.sha256(f"{key} {input_digest}".encode()).hexdigest()
