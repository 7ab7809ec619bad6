"""The box structure of ISO base media files (ISO/IEC 14496-12): HEIC, AVIF, MP4 and MOV."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

_HEADER = struct.Struct(">I4s")


class Box(NamedTuple):
    """A box's type and its offsets in the file."""

    box_type: bytes
    start: int
    payload_start: int
    end: int
    """Clamped to lie between `payload_start` and the end of the parent."""
    is_complete: bool
    """Whether the declared size needed no clamping."""


def iterate_boxes(file: IO[bytes], start: int, end: int) -> Iterator[Box]:
    """Yield the boxes between the offsets `start` and `end`, without reading their payloads."""
    while start + _HEADER.size <= end:
        file.seek(start)
        size, box_type = _HEADER.unpack(file.read(_HEADER.size))
        payload_start = start + _HEADER.size
        if size == 1:  # A 64-bit size follows.
            size = int.from_bytes(file.read(8))
            payload_start += 8
        elif size == 0:  # The box extends to the end of its parent.
            size = end - start
        box_end = min(max(start + size, payload_start), end)
        is_complete = payload_start <= start + size <= end
        yield Box(box_type, start, min(payload_start, end), box_end, is_complete)
        start = box_end


def pack_box(box_type: bytes, payload: bytes) -> bytes:
    """Return a box with a 32-bit size."""
    return _HEADER.pack(_HEADER.size + len(payload), box_type) + payload
