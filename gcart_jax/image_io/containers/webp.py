"""The RIFF chunks of WebP files."""

import struct
from collections.abc import Iterator

from gcart_jax.image_io.containers.base import TRAILING_DATA, Metadata, format_identifier

_STORAGE_TYPES = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF")
_EXIF_FLAG = 0x08
_XMP_FLAG = 0x04


def read_metadata(content: bytes) -> Metadata:
    """Return the metadata of a WebP file."""
    metadata = Metadata()
    for chunk_type, data in _iterate_chunks(content):
        label = f"the WebP chunk {format_identifier(chunk_type)}"
        if chunk_type == b"EXIF":
            metadata.add_exif(data)
        elif chunk_type == b"XMP " and metadata.xmp is None:
            metadata.xmp = data
        elif chunk_type == b"C2PA":  # A signature of the original pixels.
            metadata.uncopyable.append(label)
        elif chunk_type not in _STORAGE_TYPES:
            metadata.add_native_block(label, _pack_chunk(chunk_type, data))
    if any(content[_get_riff_end(content) :]):
        metadata.uncopyable.append(TRAILING_DATA)
    return metadata


def write_metadata(encoded: bytes, metadata: Metadata) -> bytes:
    """Return `encoded`, a lossy WebP file without metadata, with `metadata` appended."""
    chunks = dict(_iterate_chunks(encoded))
    width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", chunks[b"VP8 "], 6))
    flags = chunks.pop(b"VP8X", b"\0")[0]
    if metadata.exif_block:
        chunks[b"EXIF"] = metadata.exif_block
        flags = flags | _EXIF_FLAG
    if metadata.xmp:
        chunks[b"XMP "] = metadata.xmp
        flags = flags | _XMP_FLAG
    canvas = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    chunks = {b"VP8X": flags.to_bytes(4, "little") + canvas} | chunks
    packed = [_pack_chunk(chunk_type, data) for chunk_type, data in chunks.items()]
    return _pack_chunk(b"RIFF", b"".join([b"WEBP", *packed, *metadata.native_blocks.values()]))


def _get_riff_end(content: bytes) -> int:
    return min(8 + int.from_bytes(content[4:8], "little"), len(content))


def _iterate_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset = 12
    while offset + 8 <= _get_riff_end(content):
        chunk_type, size = struct.unpack_from("<4sI", content, offset)
        yield chunk_type, content[offset + 8 : offset + 8 + size]
        offset += 8 + size + size % 2


def _pack_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return chunk_type + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2)
