"""Execution of a `FilePlan`: photos concurrently, and sequences and clips sequentially."""

import logging
import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from gcart_jax.enhancement.exposure_change import has_visible_change
from gcart_jax.enhancement.file_plan import FilePlan, Job, group_sequences
from gcart_jax.enhancement.file_report import (
    UNCHANGED_ACTIONS,
    UNCHANGED_REFERENCE_REASON,
    FileResult,
    write_report,
)
from gcart_jax.enhancement.file_settings import FileSettings
from gcart_jax.enhancement.manifest import Manifest
from gcart_jax.enhancement.photos import PixelFunction, enhance_colors, enhance_photo
from gcart_jax.enhancement.stream import FrameStream
from gcart_jax.errors import GcartError, format_list
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.listing import is_video
from gcart_jax.runtime.atomic_write import open_atomic, write_bytes
from gcart_jax.runtime.staging import is_disk_full, stage_file

_log = logging.getLogger(__name__)
_WORKER_COUNT = 2  # One photo is decoded or encoded while another is enhanced.


class FileEnhancer:
    """Executes a `FilePlan`, and keeps the outputs that an identical command has written.

    Args:
        plan: The inputs and their output paths.
        settings: What determines each output besides its input.
        dry_run: Whether to compute each result without saving it.
        on_progress: Called with the number of completed files, the fraction of the current clip
            that is done, and the number of files that need an output.

    Raises:
        OutputConflictError: If an existing output is not this command's, without `plan.overwrite`.
    """

    def __init__(
        self,
        plan: FilePlan,
        settings: FileSettings,
        dry_run: bool = False,
        on_progress: Callable[[int, float, int], None] = lambda *_: None,
    ) -> None:
        self._plan = plan
        self._settings = settings
        self._dry_run = dry_run
        self._on_progress = on_progress
        self._manifest: Manifest | None = None
        self._kept: dict[Job, FileResult] = {}
        self._completed: list[FileResult] = []
        if plan.output_directory:
            self._manifest = Manifest(plan.output_directory, plan, settings.manifest_key)
            if not plan.overwrite:
                self._kept = self._manifest.find_reusable_outputs()
        self._pending_jobs = [job for job in plan.jobs if job not in self._kept]

    def enhance_all(self) -> list[FileResult]:
        """Run the pending jobs, and then write the report. A bad input does not stop the others.

        Returns:
            The result for each file in the plan, including skipped files, sorted by input path.

        Raises:
            GcartError: If the disk is full, or the report cannot be written.
        """
        with closing(self._run_pending_jobs()) as pending_results:
            for result in pending_results:
                if result.action in UNCHANGED_ACTIONS and self._is_reference_unchanged:
                    self._completed.append(result._replace(reason=UNCHANGED_REFERENCE_REASON))
                else:
                    self._completed.append(result)
                self._report_progress(0)
        skipped = map(_describe_skipped_file, self._plan.skipped_files)
        results = sorted(
            [*self._completed, *self._kept.values(), *skipped], key=lambda result: result.input
        )
        if self._plan.report_path:
            write_report(self._plan.report_path, results)
        return results

    @cached_property
    def _is_reference_unchanged(self) -> bool:
        """Whether there is a `same_as` photo, and its own correction does not visibly change it."""
        enhancer = replace(self._settings.enhancer, bit_depth=None)
        shared = enhancer.shared_correction
        return shared is not None and not has_visible_change(
            shared.thumbnail, enhancer.enhance(shared.thumbnail)
        )

    def _run_pending_jobs(self) -> Generator[FileResult, None, None]:
        if self._plan.fps is not None:
            yield from self._enhance_sequences(self._plan.fps)
        else:
            settings = self._settings
            enhance_pixels = partial(settings.enhancer.enhance, **vars(settings.postprocess))
            run_job = partial(_catch_error, partial(self._enhance_photo, enhance_pixels))
            photo_jobs = [job for job in self._pending_jobs if not is_video(job.source)]
            with ThreadPoolExecutor(_WORKER_COUNT) as workers:
                yield from workers.map(run_job, photo_jobs)
        for job in self._pending_jobs:  # In this thread, so that a signal stops a clip at once.
            if is_video(job.source):
                yield _catch_error(self._enhance_clip, job)

    def _enhance_sequences(self, fps: float) -> Iterator[FileResult]:
        """Yield each pending frame's result. Completed frames are replayed to restore the state."""
        for jobs in group_sequences(self._plan.jobs):
            if all(job in self._kept for job in jobs):
                continue
            stream = FrameStream(self._settings.enhancer, self._settings.postprocess, fps)
            for job in jobs:
                if job in self._kept:
                    enhance_colors(read_photo(job.source), stream, self._settings)
                else:
                    yield _catch_error(partial(self._enhance_photo, stream), job)

    def _enhance_photo(self, enhance_pixels: PixelFunction, job: Job) -> FileResult:
        key = self._compute_key(job)
        content, result = enhance_photo(job, enhance_pixels, self._settings)
        assert result.output is not None
        if not self._dry_run:
            with stage_file(result.output) as staged:
                with open_atomic(staged, permissions_from=job.source) as file:
                    file.write(content)
                self._record_output(job, key, result, staged)
            _warn_of_losses(result)
        return result

    def _enhance_clip(self, job: Job) -> FileResult:
        from gcart_jax.enhancement.clips import enhance_clip

        if self._dry_run:
            return enhance_clip(job, None, self._settings, self._report_progress)
        key = self._compute_key(job)
        with stage_file(job.target) as staged:
            result = enhance_clip(job, staged, self._settings, self._report_progress)
            self._record_output(job, key, result, staged)
        _warn_of_losses(result)
        return result

    def _report_progress(self, clip_fraction: float) -> None:
        self._on_progress(len(self._completed), clip_fraction, len(self._pending_jobs))

    def _compute_key(self, job: Job) -> str:
        """Return the manifest key. Call it before reading, so a concurrent edit invalidates it."""
        return self._manifest.compute_key(job) if self._manifest else ""

    def _record_output(self, job: Job, key: str, result: FileResult, staged: Path) -> None:
        """Timestamp and record the file `staged`, before it becomes visible."""
        status = job.source.stat()
        os.utime(staged, ns=(status.st_atime_ns, status.st_mtime_ns))
        if self._plan.marker_path and not self._plan.marker_path.exists():
            write_bytes(self._plan.marker_path, b"")
        if self._manifest:
            self._manifest.record_output(job, key, result, staged)


def _catch_error(run_job: Callable[[Job], FileResult], job: Job) -> FileResult:
    try:
        return run_job(job)
    except GcartError as error:
        if is_disk_full(error):
            raise GcartError(f"{error} Free some space and run the same command again.") from error
        return FileResult(job.source, None, "failed", reason=str(error))


def _describe_skipped_file(path: Path) -> FileResult:
    reason = "Clips need the video extra." if is_video(path) else "It is not a photo or a video."
    return FileResult(path, None, "skipped", reason=reason)


def _warn_of_losses(result: FileResult) -> None:
    if result.lost:
        _log.warning("%s does not keep %s.", result.output, format_list(result.lost))
