"""The inventory of a clip, which `check_output` compares between an input and its output."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from gcart_jax.image_io.inventory import Inventory, check_output
from gcart_jax.image_io.video.boxes import list_extra_data
from gcart_jax.image_io.video.reader import (
    ClipInfo,
    get_color_tags,
    get_video_stream,
    is_cover_image,
    is_matroska,
    open_container,
)

# Tags that describe one file's encoding, including mkvmerge's statistics, and not its content.
_ENCODING_TAGS = {
    *("major_brand", "minor_version", "compatible_brands", "vendor_id", "encoder", "duration"),
    *("alpha_mode", "bps", "number_of_frames", "number_of_bytes", "_statistics_tags"),
    *("_statistics_writing_app", "_statistics_writing_date_utc"),
}
# Likewise for side data. Encoders put their version and settings in unregistered SEI messages.
_ENCODING_SIDE_DATA = {"cpb_properties", "sei_unregistered"}
# FFmpeg's names for a frame's side data that differ from its names for a stream's.
_SIDE_DATA_ALIASES = {"displaymatrix": "display_matrix", "stereo3d": "stereo_3d"}
_LIMITED_RANGE = 1
_TIME_TOLERANCE_SECONDS = 0.002  # Matroska rounds both ends of an interval to a millisecond.


@dataclass(frozen=True, eq=False)
class _Seconds:
    """A time that equals another one within the precision of a container."""

    value: float

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Seconds) and (
            abs(self.value - other.value) <= _TIME_TOLERANCE_SECONDS
        )

    def __str__(self) -> str:
        return f"{self.value:.3f} s"


def read_tags(owner: av.container.Container | av.stream.Stream) -> dict[str, str]:
    """Return the metadata that describes the content of a container or a stream."""
    tags = {
        key: value
        for key, value in owner.metadata.items()
        if _normalize_tag_key(key) not in _ENCODING_TAGS
    }
    if "name" in tags:  # FFmpeg reads an MP4 track's title as "name", and writes it from "title".
        tags.setdefault("title", tags.pop("name"))
    if "creation_time" in tags:  # FFmpeg joins the header's date and a tag's with a semicolon.
        tags["creation_time"] = tags["creation_time"].partition(";")[0]
    return tags


def check_clip(
    clip: ClipInfo,
    output_path: Path,
    source_indices: Sequence[int],
    size: tuple[int, int],
    is_reencoded: bool,
) -> list[str]:
    """Compare a written clip with its input. The output is demuxed, and not decoded.

    Args:
        clip: The scanned input.
        output_path: The written file.
        source_indices: For each stream that was added to the output, its index in the input.
        size: The width and height that the output must have.
        is_reencoded: False if the video packets were copied, with everything in their bitstream.

    Returns:
        The names of the items that the output lacks or holds with another value.

    Raises:
        MediaError: If the frame size, the frame count or the duration differs.
    """
    span_seconds = float((clip.timestamps[-1] - clip.timestamps[0]) * clip.time_base)
    header = _read_inventory(clip.path, {}).optional
    expected = Inventory(
        _describe_video(size, len(clip.timestamps), span_seconds),
        {**_describe_frames(clip), **header} if is_reencoded else header,
    )
    names = check_output(expected, _read_inventory(output_path, dict(enumerate(source_indices))))
    if clip.has_invalid_data:
        names.append("the incomplete data of an interrupted recording")
    # The properties of a missing stream are not listed too.
    return [name for name in names if name.rpartition(" of ")[2] not in set(names) - {name}]


def _read_inventory(path: Path, source_indices: Mapping[int, int]) -> Inventory:
    """Demux a file. `source_indices` gives its streams the names that they have in the input."""
    with open_container(path, export_all="1") as container:
        video = get_video_stream(container)
        timestamps = []
        checksums: dict[int, int] = defaultdict(int)
        items = _describe_container(container) | _describe_format(video)
        for packet in container.demux():
            if packet.size and packet.stream is not video:
                checksums[packet.stream.index] = zlib.crc32(packet, checksums[packet.stream.index])
            elif packet.size and not packet.is_discard and packet.pts is not None:
                timestamps.append(float(packet.pts * packet.time_base))
        for stream in container.streams:
            index = source_indices.get(stream.index, stream.index)
            checksum = checksums[stream.index]
            if is_cover_image(stream):
                items["the cover image"] = checksum
            elif not _is_generated(stream):
                name = "the video" if stream is video else f"{stream.type} stream {index}"
                items |= _describe_stream(stream, name)
                if stream is not video:
                    items[f"the original encoding of {name}"] = checksum
        if not is_matroska(container):
            items |= dict.fromkeys(list_extra_data(path), True)
        size = video.codec_context.width, video.codec_context.height
    span_seconds = max(timestamps, default=0) - min(timestamps, default=0)
    return Inventory(_describe_video(size, len(timestamps), span_seconds), items)


def _is_generated(stream: av.stream.Stream) -> bool:
    """Return whether an MP4 track only stores the chapters or the timecode, which are compared."""
    return stream.type == "data" and (
        stream.discard == av.stream.Discard.all or "timecode" in stream.metadata
    )


def _describe_video(
    size: tuple[int, int], frame_count: int, span_seconds: float
) -> dict[str, object]:
    return {
        "the frame size": "{}x{}".format(*size),
        "the frame count": frame_count,
        "the time from the first frame to the last": _Seconds(span_seconds),
    }


def _describe_container(container: av.container.InputContainer) -> dict[str, object]:
    items = _describe_tags(container)
    chapters = container.chapters()
    if chapters:
        items["the chapters"] = [
            (
                _Seconds(float(chapter["start"] * chapter["time_base"])),
                chapter.get("metadata", {}).get("title", ""),
            )
            for chapter in chapters
        ]
    return items


def _describe_stream(stream: av.stream.Stream, name: str) -> dict[str, object]:
    items = _describe_tags(stream)
    if stream.metadata.get("creation_time") == read_tags(stream.container).get("creation_time"):
        items.pop("the 'creation_time' tag", None)  # MP4 repeats the movie's date in each track.
    # An MP4 track is "default" if it is enabled, so that flag does not compare across containers.
    for flag in stream.disposition & ~av.stream.Disposition.default:
        items[f"the {flag.name} flag"] = True
    side_data = stream.codec_context.coded_side_data if stream.codec_context else {}
    for side_data_type, content in side_data.items():
        if side_data_type == "display_matrix":
            items |= _describe_orientation(np.frombuffer(content, np.int32).tolist())
        elif side_data_type not in _ENCODING_SIDE_DATA:
            items[f"the {side_data_type} side data"] = content
    return {name: True} | {f"{key} of {name}": value for key, value in items.items()}


def _normalize_tag_key(key: str) -> str:
    """Undo Matroska's upper case, and the language suffix with which MP4 repeats a tag."""
    return key.lower().removesuffix("-eng")


def _describe_tags(owner: av.container.Container | av.stream.Stream) -> dict[str, object]:
    return {
        f"the {_normalize_tag_key(key)!a} tag": value
        for key, value in read_tags(owner).items()
        if value and (key, value) != ("language", "und")
    }


def _describe_orientation(matrix: list[int]) -> dict[str, object]:
    """Keep the rotation and the flip. Matroska does not store the translation."""
    linear = np.reshape(matrix, (3, 3))[:2, :2].astype(float)
    directions = (linear / np.linalg.norm(linear, axis=0).clip(1)[None]).round(2).tolist()
    return {} if directions == [[1, 0], [0, 1]] else {"the orientation": directions}


def _describe_format(video: av.VideoStream) -> dict[str, object]:
    header = video.codec_context
    items = _describe_samples(header.pix_fmt, get_color_tags(header))
    if any(key.lower() == "alpha_mode" for key in video.metadata):
        items["the alpha channel"] = True
    ratio = round(float(video.sample_aspect_ratio or 1), 2)
    if ratio != 1:
        items["the sample aspect ratio"] = ratio
    return items


def _describe_samples(pixel_format: str, color_tags: Mapping[str, int]) -> dict[str, object]:
    """Describe a pixel format and its tags. Keys hold the values, which can vary in a clip."""
    names = [f"the pixel format {pixel_format.replace('yuvj', 'yuv')}"]
    if pixel_format.startswith("yuv"):
        color_tags = {"color_range": _LIMITED_RANGE, **color_tags}  # H.264 omits this default.
    names += [f"the color tag {name}={value}" for name, value in color_tags.items()]
    if any(component.is_alpha for component in av.VideoFormat(pixel_format).components):
        names.append("the alpha channel")
    return dict.fromkeys(names, True)


def _describe_frames(clip: ClipInfo) -> dict[str, object]:
    """Describe the properties that only the decoded frames reveal."""
    items: dict[str, object] = {}
    for pixel_format in clip.pixel_formats:
        for color_tags in clip.color_tags:
            items |= _describe_samples(pixel_format, color_tags)
    for name in sorted(map(str.lower, clip.side_data_types)):
        side_data_type = _SIDE_DATA_ALIASES.get(name, name)
        if side_data_type not in {*_ENCODING_SIDE_DATA, "display_matrix"}:
            items[f"the {side_data_type} side data of the video"] = True
    for width, height in sorted(clip.sizes - {clip.size}):
        items[f"the {width}x{height} size of some frames"] = True
    if clip.is_interlaced:
        items["interlacing"] = True
    if clip.has_shifted_timestamps:
        items["repeated timestamps"] = True
    count = clip.packet_count - clip.hidden_packet_count - len(clip.timestamps)
    if count > 0:
        items[f"video packets that decode to no frame ({count})"] = True
    return items
