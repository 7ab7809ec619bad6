"""Opening and decoding a clip, and the scan that validates all of it before anything is written."""

import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path

import av
import numpy as np

from gcart_jax.errors import MediaError, wrap_errors
from gcart_jax.image_io.errors import wrap_media_errors
from gcart_jax.image_io.frame_levels import FrameLevels
from gcart_jax.image_io.video.boxes import check_movie_box
from gcart_jax.image_io.video.ebml import measure_segment
from gcart_jax.image_io.video.hdr import HdrError, check_sdr
from gcart_jax.image_io.video.levels import LevelMeter

MAX_FRAME_PIXELS = 8192 * 8192
UNSPECIFIED_COLOR_TAGS = {"colorspace": 2, "color_range": 0, "color_primaries": 2, "color_trc": 2}
# Decoders apply the limit to a padded size, so their limit only bounds memory.
_DECODER_OPTIONS = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
# The content selects the demuxer, and some demuxers, such as a playlist's, would open other files.
_DEMUXER_OPTIONS = {"format_whitelist": "mov,matroska", "export_xmp": "1"}
# Recorders round each resolution to whole blocks: 480x272 represents 16:9.
_ASPECT_RATIO_TOLERANCE = 0.02


@dataclass
class ClipInfo:
    """The properties of a clip's video stream, from decoding every frame."""

    path: Path
    time_base: Fraction
    frame_rate: Fraction = Fraction(1)
    """The nominal rate if the timestamps follow it, and otherwise that of their median interval."""
    timestamps: list[int] = field(default_factory=list)
    """Each frame's presentation time in units of `time_base`, strictly increasing."""
    levels: list[FrameLevels] = field(default_factory=list)
    """The statistics of each frame's luma."""
    last_frame_duration: int = 0
    sizes: set[tuple[int, int]] = field(default_factory=set)
    pixel_formats: list[str] = field(default_factory=list)
    color_tags: list[dict[str, int]] = field(default_factory=list)
    """Like `pixel_formats`, the distinct values in order of appearance."""
    side_data_types: set[str] = field(default_factory=set)
    display_matrix: list[int] | None = None
    quarter_turns: int = 0
    """The counterclockwise rotation that makes a frame upright."""
    is_interlaced: bool = False
    has_shifted_timestamps: bool = False
    packet_count: int = 0
    hidden_packet_count: int = 0
    """Packets that an edit list excludes from display."""
    has_invalid_data: bool = False
    """Whether a live recording has an incomplete element, as when the recorder was killed."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the largest frame."""
        return max(self.sizes, key=math.prod)

    @property
    def times(self) -> list[float]:
        """Each frame's presentation time in seconds."""
        return [float(timestamp * self.time_base) for timestamp in self.timestamps]

    def get_output_size(self, compare: bool) -> tuple[int, int]:
        """Return the stored width and height. With `compare`, the displayed width doubles."""
        width, height = self.size
        if not compare:
            return width, height
        return (width, 2 * height) if self.quarter_turns % 2 else (2 * width, height)


def wrap_video_errors(path: Path) -> AbstractContextManager[None]:
    """Report FFmpeg's errors and this package's as a `MediaError` that names `path`."""
    return wrap_media_errors(f"Cannot enhance {path}", av.FFmpegError, ValueError)


@contextmanager
def open_container(path: Path, **options: str) -> Iterator[av.container.InputContainer]:
    """Open an MP4, MOV, MKV or WebM file for demuxing, with additional demuxer `options`."""
    with ExitStack() as stack:
        with wrap_errors("it cannot be read", OSError):
            file = stack.enter_context(path.open("rb"))
        try:
            container = av.open(file, options=_DEMUXER_OPTIONS | _DECODER_OPTIONS | options)
        except av.FFmpegError as error:
            raise MediaError("it is truncated, or is not an MP4, MOV, MKV or WebM file") from error
        yield stack.enter_context(container)


def is_matroska(container: av.container.Container) -> bool:
    """Return whether the container is MKV or WebM, rather than MP4 or MOV."""
    return "matroska" in container.format.name or "webm" in container.format.name


def is_cover_image(stream: av.stream.Stream) -> bool:
    """Return whether the stream is an attached picture, which FFmpeg lists as a video stream."""
    return av.stream.Disposition.attached_pic in stream.disposition


def get_video_stream(container: av.container.InputContainer) -> av.VideoStream:
    """Return the main video stream, or raise `MediaError` if none can be decoded."""
    stream = container.streams.best("video")
    if stream is None or is_cover_image(stream):
        raise MediaError("it has no video stream")
    if stream.codec_context is None:
        raise MediaError("FFmpeg has no decoder for its video stream")
    return stream


def get_color_tags(owner: av.VideoFrame | av.VideoCodecContext) -> dict[str, int]:
    """Return the color tags that a frame or a stream's header specifies."""
    tags = {name: int(getattr(owner, name)) for name in UNSPECIFIED_COLOR_TAGS}
    return {name: value for name, value in tags.items() if value != UNSPECIFIED_COLOR_TAGS[name]}


def decode_packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.Packet, list[av.VideoFrame]]]:
    """Demux every stream, and decode one.

    Args:
        container: An open clip.
        stream: Its video stream.

    Yields:
        Each packet, and the frames that it completes. A color tag that the bitstream does not
        specify is taken from the container.

    Raises:
        MediaError: If the demuxer or the decoder reports damage, which FFmpeg would conceal.
    """
    decoder = stream.codec_context
    seconds = 0.0
    container_tags = get_color_tags(decoder)
    decoder.thread_type = "AUTO"
    decoder.options = _DECODER_OPTIONS | {"err_detect": "crccheck"}
    for packet in container.demux():
        if packet.pts is not None:
            if not packet.size:  # A decoder would take it for the end of the stream.
                continue
            seconds = float(packet.pts * packet.time_base)
        with wrap_errors(f"its video cannot be decoded at about {seconds:.1f} s", av.FFmpegError):
            frames = packet.decode() if packet.stream is stream else []
        if packet.is_corrupt or any(
            frame.is_corrupt or frame.decode_error_flags for frame in frames
        ):
            raise MediaError(f"it is damaged or truncated at about {seconds:.1f} s")
        for frame in frames:
            for name, value in (container_tags | get_color_tags(frame)).items():
                setattr(frame, name, value)
        yield packet, frames


def scan_clip(path: Path, on_progress: Callable[[float], None]) -> ClipInfo:
    """Decode a whole clip, to validate it and to find what its header does not state.

    Args:
        path: The clip.
        on_progress: Called with the fraction of the file that has been read.

    Returns:
        The properties of its video stream.

    Raises:
        MediaError: If the clip is unreadable, damaged, truncated, HDR or over `MAX_FRAME_PIXELS`,
            if its aspect ratio changes, or if its timestamps run backwards.
    """
    try:
        with wrap_video_errors(path):
            # Probing a stream decodes a frame, so the header is first read with no decoder allowed.
            with open_container(path, codec_whitelist="none") as container:
                header = get_video_stream(container).codec_context
                _check_frame_size(header.width, header.height)
            with open_container(path) as container:
                return _scan_frames(path, container, on_progress)
    except HdrError as error:
        raise MediaError(error.format_message(path)) from None


def _scan_frames(
    path: Path, container: av.container.InputContainer, on_progress: Callable[[float], None]
) -> ClipInfo:
    stream = get_video_stream(container)
    file_size = path.stat().st_size
    clip = ClipInfo(path, _to_fraction(stream.time_base))
    timestamps = []
    level_meter = LevelMeter()
    side_data = stream.codec_context.coded_side_data
    check_sdr(stream.codec_context.color_trc, side_data)
    for packet, frames in decode_packets(container, stream):
        if packet.stream is stream and packet.size:
            clip.packet_count += 1
            clip.hidden_packet_count += packet.is_discard
            on_progress((packet.pos or 0) / file_size)
        for frame in frames:
            if frame.best_effort_timestamp is None:
                raise MediaError("its frames have no timestamps")
            timestamps.append(frame.best_effort_timestamp)
            _record_frame(clip, frame)
            check_sdr(frame.color_trc, side_data, clip.side_data_types)
            clip.levels.append(level_meter.measure_frame(frame))
    _check_complete(clip, container, file_size)
    if not timestamps:
        raise MediaError("its video stream has no decodable frames")
    _record_timing(clip, timestamps, _to_fraction(stream.guessed_rate))
    return clip


def _record_frame(clip: ClipInfo, frame: av.VideoFrame) -> None:
    _check_frame_size(frame.width, frame.height)
    if not clip.sizes:
        clip.quarter_turns = round(frame.rotation / 90) % 4
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix:
            clip.display_matrix = np.frombuffer(bytes(matrix), np.int32).tolist()
    clip.sizes.add((frame.width, frame.height))
    for width, height in clip.sizes:
        if not math.isclose(
            width * frame.height, height * frame.width, rel_tol=_ASPECT_RATIO_TOLERANCE
        ):
            raise MediaError(
                f"its aspect ratio changes, from {width}x{height} to {frame.width}x{frame.height} "
                f"at {frame.time:.1f} s; split the clip there"
            )
    if frame.format.name not in clip.pixel_formats:
        clip.pixel_formats.append(frame.format.name)
    color_tags = get_color_tags(frame)
    if color_tags not in clip.color_tags:
        clip.color_tags.append(color_tags)
    clip.side_data_types.update(side_data_type.name for side_data_type in frame.side_data)
    clip.is_interlaced |= frame.interlaced_frame
    clip.last_frame_duration = frame.duration


def _record_timing(clip: ClipInfo, timestamps: list[int], nominal_rate: Fraction) -> None:
    """Set the rate, and shift any timestamp that a recorder repeats, which MP4 does not allow."""
    clip.timestamps = timestamps[:1]
    clip.frame_rate = nominal_rate or clip.frame_rate
    intervals = [later - earlier for earlier, later in pairwise(sorted(set(timestamps)))]
    interval = statistics.median_low(intervals or [0])
    for latest, timestamp in zip(accumulate(timestamps, max), timestamps[1:], strict=False):
        if timestamp < latest - interval:
            raise MediaError(
                f"its timestamps run backwards, from {float(latest * clip.time_base):.2f} s "
                f"to {float(timestamp * clip.time_base):.2f} s; split the clip there"
            )
        clip.timestamps.append(max(timestamp, clip.timestamps[-1] + 1))
    clip.has_shifted_timestamps = clip.timestamps != timestamps
    # Where a file states no rate, FFmpeg's nominal rate is the reciprocal of the time base.
    if interval and round(interval * clip.time_base * nominal_rate) != 1:
        clip.frame_rate = 1 / (interval * clip.time_base)


def _check_complete(clip: ClipInfo, container: av.container.InputContainer, file_size: int) -> None:
    """Compare the file with its own byte counts. A declared duration is often inexact."""
    if is_matroska(container):
        valid_end, declared_end = measure_segment(clip.path)
        clip.has_invalid_data = declared_end is None and valid_end < file_size
    else:
        check_movie_box(clip.path)
        entries = (entry for stream in container.streams for entry in stream.index_entries)
        valid_end = file_size
        declared_end = max((entry.pos + entry.size for entry in entries), default=0)
    if declared_end is not None and valid_end < declared_end:
        raise MediaError(
            f"it is damaged or truncated: only {valid_end:,} of {declared_end:,} bytes are valid"
        )


def _check_frame_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise MediaError(
            f"its frame size, {width}x{height}, exceeds the limit of "
            f"{MAX_FRAME_PIXELS // 10**6} megapixels; scale it down first"
        )


def _to_fraction(ratio: av.AVRational) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)
