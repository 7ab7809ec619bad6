"""The chunk structure of PNG files."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

SIGNATURE_BYTES = 8


class Chunk(NamedTuple):
    chunk_type: bytes
    data: memoryview
    end: int


def iterate_chunks(content: bytes) -> Iterator[Chunk]:
    """Yield each chunk through IEND, without verifying checksums."""
    offset = SIGNATURE_BYTES
    chunk_type = b""
    view = memoryview(content)
    while offset + 12 <= len(content) and chunk_type != b"IEND":
        size, chunk_type = struct.unpack_from(">I4s", content, offset)
        yield Chunk(chunk_type, view[offset + 8 : offset + 8 + size], offset + 12 + size)
        offset += 12 + size


def read_header_chunks(content: bytes) -> dict[bytes, bytes]:
    """Return, by type, the chunks before the image data. Color tags are valid only there."""
    chunks = {}
    for chunk_type, data, _ in iterate_chunks(content):
        if chunk_type == b"IDAT":
            break
        chunks[chunk_type] = bytes(data)
    return chunks
