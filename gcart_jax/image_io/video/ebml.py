"""The element structure of Matroska and WebM files, whose demuxer skips damage without an error."""

import os
from pathlib import Path
from typing import IO, NamedTuple

_SEGMENT_ID = 0x18538067
_CLUSTER_ID = 0x1F43B675


class SegmentExtent(NamedTuple):
    """Byte offsets in a Matroska file."""

    valid_end: int
    """The end of the last complete element before any malformed or incomplete one."""
    declared_end: int | None
    """The end of the segment according to its header. A live recording declares none."""


def measure_segment(path: Path) -> SegmentExtent:
    """Follow the element sizes through the segment and its clusters, and skip every payload."""
    offset = 0
    declared_end = None
    with path.open("rb") as file:
        file_size = file.seek(0, os.SEEK_END)
        while offset < min(declared_end or file_size, file_size):
            file.seek(offset)
            element_id = _read_varint(file)
            size_field = _read_varint(file)
            if not (element_id and size_field):
                break
            length_marker = 1 << (size_field.bit_length() - 1)
            size = size_field - length_marker
            if element_id == _SEGMENT_ID and size != length_marker - 1:  # All ones is "unknown".
                declared_end = file.tell() + size
            next_offset = file.tell() + (0 if element_id in (_SEGMENT_ID, _CLUSTER_ID) else size)
            if next_offset > min(declared_end or file_size, file_size):
                break
            offset = next_offset
    return SegmentExtent(offset, declared_end)


def _read_varint(file: IO[bytes]) -> int:
    """Return a variable-length integer with its length marker, or 0 if it is invalid."""
    first_byte = file.read(1)
    length = 9 - int.from_bytes(first_byte).bit_length()
    content = first_byte + file.read(length - 1)
    return int.from_bytes(content) if len(content) == length <= 8 else 0
