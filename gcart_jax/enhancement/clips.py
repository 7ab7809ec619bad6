"""Enhancing one video file."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from gcart_jax.enhancement.clip_fades import generate_fade_states
from gcart_jax.enhancement.exposure_change import (
    compute_mean_level,
    compute_stops,
    has_visible_change,
    sample_lattice,
)
from gcart_jax.enhancement.file_plan import Job
from gcart_jax.enhancement.file_report import FileResult, describe_copy, describe_output
from gcart_jax.enhancement.file_settings import FileSettings
from gcart_jax.enhancement.stream import FrameStream
from gcart_jax.errors import require_extra, wrap_errors
from gcart_jax.image_io.listing import VIDEO_CONTAINERS
from gcart_jax.image_io.quality import MIN_QUALITY
from gcart_jax.runtime.atomic_write import open_atomic

if TYPE_CHECKING:
    from gcart_jax.image_io.video.frames import FrameTransform
    from gcart_jax.image_io.video.reader import ClipInfo

_SCAN_PROGRESS = 0.05  # The part of the progress bar for the first pass, which only decodes.


def enhance_clip(
    job: Job, path: Path | None, settings: FileSettings, on_progress: Callable[[float], None]
) -> FileResult:
    """Write the enhanced clip atomically. A clip in which no frame visibly changes is copied.

    Args:
        job: The clip and its output path, whose suffix selects the container.
        path: Where to write the output. None is a dry run, which finds the lost items by encoding
            at the lowest quality into a temporary file.
        settings: The command's settings.
        on_progress: Called with the fraction of the work that is done.

    Returns:
        The description of the output.

    Raises:
        GcartError: If the input is rejected or the output fails its check. Nothing is written.
    """
    with require_extra("Video", "video"):
        from gcart_jax.image_io import video

    def report_progress(fraction: float) -> None:
        on_progress(_SCAN_PROGRESS + (1 - _SCAN_PROGRESS) * fraction)

    clip = video.scan_clip(job.source, lambda fraction: on_progress(_SCAN_PROGRESS * fraction))
    is_changed = settings.compare or _changes_any_frame(clip, settings, report_progress)
    container_format = VIDEO_CONTAINERS[job.target.suffix.lower()]
    if not is_changed and container_format == VIDEO_CONTAINERS.get(job.source.suffix.lower()):
        if path:
            with _open_output(path, job.source) as file, job.source.open("rb") as source_file:
                shutil.copyfileobj(source_file, file)
        return describe_copy(job.source, job.target)
    levels = np.zeros(2)

    def enhance_and_measure(frame: np.ndarray, time: float) -> np.ndarray:
        enhanced = stream(frame, time)
        levels[:] += [compute_mean_level(sample_lattice(pixels)) for pixels in (frame, enhanced)]
        return enhanced

    with _open_stream(clip, settings) as stream, _open_output(path, job.source) as file:
        lost_items = video.write_clip(
            clip,
            file,
            container_format,
            enhance_and_measure if is_changed else None,
            settings.compare,
            settings.quality if path else MIN_QUALITY,
            report_progress,
        )
    stops = compute_stops(*levels / len(clip.timestamps))
    return describe_output(job.source, job.target, is_changed, stops, lost_items)


@contextmanager
def _open_stream(clip: "ClipInfo", settings: FileSettings) -> Iterator["FrameTransform"]:
    """Yield a new stream that knows where the clip's fades start and end."""
    from gcart_jax.image_io.video import FrameReader

    # Decoded frames are full range, whatever the range of the enhancer's training images.
    enhancer = replace(settings.enhancer, bit_depth=None)
    with closing(FrameReader(clip)) as reader:
        fade_states = generate_fade_states(clip.times, clip.levels, reader.read_frame)
        yield FrameStream(enhancer, settings.postprocess, fade_states=fade_states)


@contextmanager
def _open_output(path: Path | None, source: Path) -> Iterator[IO[bytes]]:
    if path:
        with open_atomic(path, permissions_from=source) as file:
            yield file
    else:
        with (
            wrap_errors("Cannot write a temporary file", OSError),
            tempfile.NamedTemporaryFile() as file,
        ):
            yield file


def _changes_any_frame(
    clip: "ClipInfo", settings: FileSettings, on_progress: Callable[[float], None]
) -> bool:
    """Enhance frames until one differs from its original, which in a dark clip is the first."""
    from gcart_jax.image_io.video import FrameReader

    with closing(FrameReader(clip)) as reader, _open_stream(clip, settings) as stream:
        for index, time in enumerate(clip.times):
            frame = reader.read_frame(index)
            if has_visible_change(frame, stream(frame, time)):
                return True
            on_progress(index / len(clip.timestamps))
    return False
