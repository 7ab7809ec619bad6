"""The input files of `gcart enhance`, and the output path of each."""

import functools
import importlib.util
import logging
import mimetypes
import os
import re
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from gcart_jax.datasets.split_names import SPLIT_ALIASES
from gcart_jax.enhancement.path_checks import check_reference_is_not_replaced, check_report_path
from gcart_jax.enhancement.stream import DEFAULT_FPS
from gcart_jax.errors import ConfigError, OutputConflictError
from gcart_jax.image_io.encode import select_output_format
from gcart_jax.image_io.listing import (
    HEIC_SUFFIXES,
    OUTPUT_MARKER_FILE,
    VIDEO_CONTAINERS,
    find_files,
    is_broken_symlink,
    is_image,
    is_video,
    list_entries,
)
from gcart_jax.image_io.signatures import SIGNATURE_BYTE_COUNT, identify_format
from gcart_jax.runtime.install_hints import format_install_hint

_log = logging.getLogger(__name__)


class Job(NamedTuple):
    """One input file and its output path."""

    source: Path
    target: Path
    copy_target: Path | None = None
    """For a HEIC photo, whose `target` is a JPEG: the output path if it needs no change."""

    @property
    def output_paths(self) -> tuple[Path, ...]:
        return (self.target, self.copy_target) if self.copy_target else (self.target,)


class FilePlan(NamedTuple):
    """The validated arguments of one `gcart enhance` command."""

    jobs: list[Job]
    """One for each input, whether or not its output exists."""
    output_directory: Path | None
    """The root of the outputs, if the input is a directory."""
    overwrite: bool
    marker_path: Path | None
    """The `OUTPUT_MARKER_FILE` to create, if the output directory could be read as input."""
    skipped_files: list[Path]
    """Files in the input directory that are neither photos nor clips."""
    fps: float | None
    """The frame rate, if the photos are numbered frames."""
    report_path: Path | None = None
    """The CSV file that describes what was done with each file."""


def plan_files(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    overwrite: bool,
    sequence: bool,
    fps: float | None,
    report: str | os.PathLike[str] | None = None,
    same_as: object = None,
) -> FilePlan:
    """List the inputs of `gcart enhance` and their output paths. Nothing is written.

    Args:
        source: A photo, a clip or a directory.
        target: A file, or a directory that gets the inputs' relative paths.
        overwrite: Whether existing outputs may be replaced.
        sequence: Whether the photos are numbered frames.
        fps: The frame rate of a sequence, or None for the default.
        report: The path of the CSV report, or None for no report.
        same_as: The reference photo. If it is a path, that file is protected like an input.

    Returns:
        The jobs, and what `FileEnhancer` needs to run them.

    Raises:
        ConfigError: If the arguments are invalid or inconsistent.
        OutputConflictError: If an output or the report would replace an input, another output,
            or an existing file without `overwrite`.
    """
    plan = _plan_outputs(source, target, overwrite, sequence, fps)
    input_paths = [job.source for job in plan.jobs]
    output_paths = [path for job in plan.jobs for path in job.output_paths]
    if isinstance(same_as, str | os.PathLike):
        input_paths.append(Path(same_as).expanduser())
        check_reference_is_not_replaced(input_paths[-1], output_paths)
    if report is None:
        return plan
    report_path = Path(report).expanduser()
    check_report_path(report_path, input_paths, output_paths, overwrite)
    return plan._replace(report_path=report_path)


def _plan_outputs(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    overwrite: bool,
    sequence: bool,
    fps: float | None,
) -> FilePlan:
    if fps is not None and not sequence:
        raise ConfigError("--fps requires --sequence. A clip keeps its own timestamps.")
    if not os.fspath(source) or not os.fspath(target):
        raise ConfigError("INPUT and OUTPUT must not be empty.")
    input_path = Path(source).expanduser()
    output_path = Path(target).expanduser()
    if not input_path.exists():
        raise ConfigError(f"{input_path} does not exist.")
    has_separator = os.fspath(target).endswith(("/", os.sep))
    is_directory = output_path.is_dir() or not output_path.suffix or has_separator
    fps = DEFAULT_FPS if sequence and fps is None else fps
    if input_path.is_dir():
        if output_path.is_file() or (_is_input(output_path) and not is_directory):
            raise ConfigError(
                f"{input_path} is a directory, so OUTPUT must be one, "
                f"but {output_path} names a file."
            )
        return _plan_directory(input_path, output_path, overwrite, fps)
    if sequence:
        raise ConfigError(
            f"--sequence takes a directory of numbered frames, and {input_path} is a file."
        )
    job = Job(input_path, output_path / input_path.name if is_directory else output_path)
    (job,) = _assign_targets([job])
    _check_formats(job.source, job.target)
    existing_paths = [path for path in job.output_paths if path.exists()]
    if existing_paths and not overwrite:
        raise OutputConflictError(f"{existing_paths[0]} exists. Add --overwrite to replace it.")
    marker_path = _locate_marker(input_path, output_path) if is_directory else None
    return FilePlan([job], None, overwrite, marker_path, [], None)


def _plan_directory(
    input_directory: Path, output_directory: Path, overwrite: bool, fps: float | None
) -> FilePlan:
    files, skipped_files = _list_inputs(input_directory)
    if fps is not None:
        for file in files:
            if is_image(file) and not parse_frame_number(file)[1]:
                raise ConfigError(f"{file} has no number, so its index in the sequence is unknown.")
    marker_path = _locate_marker(input_directory, output_directory)
    if marker_path and output_directory.is_dir() and not marker_path.exists():
        for file in find_files(output_directory):
            if _is_input(file):
                raise OutputConflictError(
                    f"{file} is an input, so OUTPUT cannot be {output_directory}. Choose another."
                )
    jobs = [Job(file, output_directory / file.relative_to(input_directory)) for file in files]
    return FilePlan(
        _assign_targets(jobs), output_directory, overwrite, marker_path, skipped_files, fps
    )


def _locate_marker(input_path: Path, output_directory: Path) -> Path | None:
    """Return the marker path if the output directory is new or inside the input, or else None.

    The marker stops dataset loaders from reading the directory as a class. A new directory named
    like the input or a split is part of an enhanced copy of a dataset, and is not marked.
    """
    input_path = input_path.resolve()
    resolved = output_directory.resolve()
    is_new = not (resolved.is_dir() and list_entries(resolved))
    is_dataset_part = resolved.name == input_path.name or resolved.name.lower() in SPLIT_ALIASES
    is_marked = input_path in resolved.parents or (is_new and not is_dataset_part)
    return output_directory / OUTPUT_MARKER_FILE if is_marked else None


def parse_frame_number(file: Path) -> tuple[tuple[str, ...], list[int]]:
    """Return the key of a frame's sequence, and the numbers in its name, which order it."""
    parts = re.split(r"([0-9]+)", file.stem)
    return (str(file.parent), parts[0]), list(map(int, parts[1::2]))


def group_sequences(jobs: list[Job]) -> list[list[Job]]:
    """Return the photos among `jobs`, grouped by sequence and sorted by frame number."""
    frames = [job for job in jobs if not is_video(job.source)]
    frames.sort(key=lambda job: parse_frame_number(job.source))
    return [
        list(group) for _, group in groupby(frames, lambda job: parse_frame_number(job.source)[0])
    ]


def _is_input(path: Path) -> bool:
    return is_image(path) or is_video(path) or is_broken_symlink(path)


def _list_inputs(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the inputs and the other files. Without the video extra, photos take precedence."""
    files = find_files(directory, with_outputs=False)
    inputs = list(filter(_is_input, files))
    if not inputs:
        raise ConfigError(f"{directory} holds no photos or clips.")
    photos = [file for file in inputs if not is_video(file)]
    if 0 < len(photos) < len(inputs) and not importlib.util.find_spec("av"):
        _log.warning("Clips need the video extra. %s", format_install_hint("video"))
        inputs = photos
    return inputs, sorted({*files} - {*inputs})


def _assign_targets(jobs: list[Job]) -> list[Job]:
    """Give each HEIC photo a JPEG target, and reject targets that are inputs or duplicates."""
    input_identities = {_get_file_identity(job.source) for job in jobs if job.source.exists()}

    def is_input_file(path: Path) -> bool:
        return path.exists() and _get_file_identity(path) in input_identities

    @functools.cache
    def count_stems(directory: Path) -> Counter[str]:
        return Counter(file.stem.casefold() for file in list_entries(directory) if is_image(file))

    def assign_target(job: Job) -> Job:
        if job.target.suffix.lower() not in HEIC_SUFFIXES or not _is_heic_file(job.source):
            return job
        stem = job.target.stem.casefold()  # Beside an a.jpg, a.heic becomes a.heic.jpg.
        self_count = int(stem == job.source.stem.casefold())
        is_taken = count_stems(job.source.parent)[stem] > self_count
        jpeg_target = Path(f"{job.target if is_taken else job.target.with_suffix('')}.jpg")
        return Job(job.source, jpeg_target, None if is_input_file(job.target) else job.target)

    jobs = list(map(assign_target, jobs))
    sources: dict[Path, Path] = {}
    for job in jobs:
        if is_input_file(job.target):
            raise OutputConflictError(
                f"{job.target} is an input, which is never overwritten. Choose another OUTPUT."
            )
        first_source = sources.setdefault(job.target, job.source)
        if first_source != job.source:
            raise OutputConflictError(
                f"{first_source} and {job.source} would both become {job.target}. Rename one."
            )
    return jobs


def _is_heic_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # The error is reported when it is decoded.
        return identify_format(file.read(SIGNATURE_BYTE_COUNT)) == "HEIC"
    return False


def _check_formats(source: Path, target: Path) -> None:
    format_hint = f"A clip is one of {', '.join(VIDEO_CONTAINERS)}"
    if (mimetypes.guess_type(source)[0] or "").startswith("video/") and not is_video(source):
        raise ConfigError(f"{format_hint}. Convert {source} to one of those first.")
    if is_video(source) != is_video(target):
        raise ConfigError(f"{format_hint}, so {source} cannot become {target}.")
    # With an unchanged suffix, the input's content can still determine the format.
    if not is_video(source) and target.suffix != source.suffix:
        select_output_format(target)


def _get_file_identity(path: Path) -> tuple[int, int]:
    """Return (device, inode), which is invariant to links and to case-insensitive names."""
    status = os.stat(path)
    return status.st_dev, status.st_ino
