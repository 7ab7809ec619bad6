"""Writing a clip with new video frames, and with its other streams and its metadata copied."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import IO

import av

from gcart_jax.image_io.video.boxes import copy_metadata_boxes
from gcart_jax.image_io.video.frames import FrameTransform
from gcart_jax.image_io.video.inventory import check_clip, read_tags
from gcart_jax.image_io.video.reader import (
    ClipInfo,
    decode_packets,
    get_video_stream,
    is_matroska,
    open_container,
    wrap_video_errors,
)
from gcart_jax.image_io.video.streams import (
    AudioEncoder,
    PacketCopier,
    StreamWriter,
    VideoEncoder,
    has_codec,
    select_video_encoder,
)

# FFmpeg writes an MP4's spherical and stereo boxes only at this compliance level.
_MUXER_OPTIONS = {"strict": "unofficial"}


def write_clip(
    clip: ClipInfo,
    file: IO[bytes],
    container_format: str,
    transform: FrameTransform | None,
    compare: bool,
    quality: int | None,
    on_progress: Callable[[float], None],
) -> list[str]:
    """Write a clip with transformed frames, and check the file against the input.

    Args:
        clip: The scanned input.
        file: An empty file on disk, open for writing.
        container_format: FFmpeg's name for the output's container.
        transform: The change to each frame. With None, the video packets are copied if possible.
        compare: Whether each frame shows the original on the left and the result on the right.
        quality: The video encoder's quality from 1 to 100, or None for its default.
        on_progress: Called with the fraction of the frames that have been encoded.

    Returns:
        The names of the items that the output lacks or holds with another value.

    Raises:
        MediaError: If encoding fails, or the frame size, frame count or duration would change.
    """
    with wrap_video_errors(clip.path):
        with (
            open_container(clip.path) as source,
            av.open(file, "w", container_format, container_options=_MUXER_OPTIONS) as output,
        ):
            video = get_video_stream(source)
            has_boxes = not (is_matroska(source) or is_matroska(output))
            is_reencoded = transform is not None or compare or not _can_remux(clip, video, output)
            writers: dict[int, StreamWriter] = {
                video.index: VideoEncoder(
                    output, video, clip, transform, compare, quality, on_progress
                )
                if is_reencoded
                else PacketCopier(output, video)
            }
            if has_codec(video, "libx265") and not is_matroska(output):
                # Apple's players do not accept FFmpeg's default, "hev1".
                writers[video.index].stream.codec_context.codec_tag = "hvc1"
            writers |= _add_other_streams(source, output)
            _copy_metadata(source, output, writers)
            for packet, frames in decode_packets(source, video):
                writer = writers.get(packet.stream.index)
                if writer:
                    output.mux(writer.convert_packet(packet, frames))
            for writer in writers.values():
                output.mux(writer.flush())
        if has_boxes:
            file.flush()
            copy_metadata_boxes(clip.path, file)
        file.flush()
        size = clip.get_output_size(compare)
        return check_clip(clip, Path(file.name), list(writers), size, is_reencoded)


def _add_other_streams(
    source: av.container.InputContainer, output: av.container.OutputContainer
) -> dict[int, StreamWriter]:
    """Return writers by input index. FFmpeg cannot write a data stream's sample description."""
    writers: dict[int, StreamWriter] = {}
    for stream in source.streams:
        if stream.type in ("audio", "subtitle", "attachment"):
            if _can_mux(stream, output.format.name):
                writers[stream.index] = PacketCopier(output, stream)
            elif stream.type == "audio" and stream.codec_context:
                writers[stream.index] = AudioEncoder(output, stream)
    return writers


def _copy_metadata(
    source: av.container.InputContainer,
    output: av.container.OutputContainer,
    writers: dict[int, StreamWriter],
) -> None:
    output.metadata.update(read_tags(source))
    output.set_chapters(source.chapters())
    for index, writer in writers.items():
        writer.stream.metadata.update(read_tags(source.streams[index]))
        writer.stream.disposition = source.streams[index].disposition


def _can_remux(clip: ClipInfo, video: av.VideoStream, output: av.container.OutputContainer) -> bool:
    """Return whether the packets are in the output's codec, and each is one frame as displayed."""
    return (
        has_codec(video, select_video_encoder(video, output))
        and clip.packet_count == len(clip.timestamps)
        and len(clip.sizes) == 1
        and not clip.has_shifted_timestamps
    )


def _can_mux(stream: av.stream.Stream, container_format: str) -> bool:
    """Write a header to memory, since a muxer's list of codecs has some that it then rejects."""
    try:
        with av.open(io.BytesIO(), "w", container_format) as output:
            output.add_stream_from_template(stream, opaque=True)
            output.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True
