"""The marker segments of JPEG files, and the data that follows their image."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from gcart_jax.image_io.containers import ifd, photoshop, xmp
from gcart_jax.image_io.containers.base import TRAILING_DATA, Metadata, format_identifier

_APP0 = 0xE0
_APP1 = 0xE1
_APP2 = 0xE2
_APP13 = 0xED
_APP14 = 0xEE
_APP15 = 0xEF
_END_OF_IMAGE = 0xD9
_COMMENT = 0xFE
# These hold previews, gain maps, residual layers and signatures of the original pixels.
_PIXEL_DEPENDENT_MARKERS = (_APP2, 0xEA, 0xEB)
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_EXIF_PREFIX = b"Exif\0\0"
_PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
_MAX_PAYLOAD_BYTES = 65_533
MAX_XMP_BYTES = _MAX_PAYLOAD_BYTES - len(_XMP_PREFIX)
_JFIF_UNITS_PER_INCH = {1: 1.0, 2: 2.54}
_MPF_ENTRY_TAG = 0xB002
_MPF_IMAGES = "the embedded images (an HDR gain map, a preview or a stereo view)"


class _Segment(NamedTuple):
    marker: int
    payload: bytes
    payload_offset: int


def read_metadata(content: bytes) -> Metadata:
    """Return the metadata of a JPEG file."""
    metadata = Metadata()
    resources = b""
    image_end = len(content)
    exif_blocks: list[bytes] = []
    embedded_ranges: list[range] = []
    for marker, payload, offset in _iterate_segments(content):
        if marker == _END_OF_IMAGE:
            image_end = offset
        elif marker == _APP0 and payload.startswith(b"JFIF\0") and len(payload) >= 12:
            unit, x, y = struct.unpack_from(">BHH", payload, 7)
            scale = _JFIF_UNITS_PER_INCH.get(unit)
            if scale and x and y:
                metadata.dots_per_inch = scale * x, scale * y
        elif marker == _APP1 and payload.startswith(_EXIF_PREFIX[:-1]):
            block = payload[len(_EXIF_PREFIX) :]
            is_continuation = exif_blocks and not ifd.has_tiff_header(block)
            exif_blocks.append(exif_blocks.pop() + block if is_continuation else block)
        elif marker == _APP1 and payload.startswith(_XMP_PREFIX) and metadata.xmp is None:
            metadata.xmp = payload.removeprefix(_XMP_PREFIX)
        elif marker == _APP13 and payload.startswith(_PHOTOSHOP_PREFIX):
            resources += payload.removeprefix(_PHOTOSHOP_PREFIX)
        elif marker == _APP2 and payload.startswith(b"MPF\0"):
            embedded_ranges = _locate_embedded_images(payload[4:], offset + 4)
        elif marker == _COMMENT or _APP0 <= marker <= _APP15:
            _add_other_segment(metadata, marker, payload)
    for block in exif_blocks:
        metadata.add_exif(block)
    metadata.iptc, metadata.photoshop = photoshop.split_resources(resources)
    _add_attachments(metadata, content, image_end, embedded_ranges)
    return metadata


def write_metadata(encoded: bytes, metadata: Metadata) -> bytes:
    """Return `encoded`, a JPEG file without metadata, with `metadata` inserted."""
    unit = 0
    density = [1, 1]
    if metadata.dots_per_inch:
        unit = 1
        density = [min(max(round(value), 1), 0xFFFF) for value in metadata.dots_per_inch]
    segments = [_pack_segment(_APP0, b"JFIF\0\1\1" + struct.pack(">BHHH", unit, *density, 0))]
    if metadata.exif_block:
        segments.append(_pack_segment(_APP1, _EXIF_PREFIX + metadata.exif_block))
    if metadata.xmp and len(metadata.xmp) <= MAX_XMP_BYTES:
        segments.append(_pack_segment(_APP1, _XMP_PREFIX + metadata.xmp))
    resources = photoshop.join_resources(metadata.iptc, metadata.photoshop)
    step = _MAX_PAYLOAD_BYTES - len(_PHOTOSHOP_PREFIX)
    for start in range(0, len(resources), step):
        segments.append(_pack_segment(_APP13, _PHOTOSHOP_PREFIX + resources[start : start + step]))
    first_segment = next(_iterate_segments(encoded))
    body_offset = (
        first_segment.payload_offset + len(first_segment.payload)
        if first_segment.marker == _APP0
        else 2
    )
    segments += metadata.native_blocks.values()
    return b"".join([encoded[:2], *segments, encoded[body_offset:], *metadata.attachments.values()])


def _iterate_segments(content: bytes) -> Iterator[_Segment]:
    """Yield each segment through the end-of-image marker, skipping the entropy-coded data."""
    offset = 2
    while True:
        match = _MARKER.search(content, offset)
        if match is None:
            return
        marker = match[0][1]
        start = match.end()
        if marker == _END_OF_IMAGE:
            yield _Segment(marker, b"", start)
            return
        offset = start + int.from_bytes(content[start : start + 2])
        yield _Segment(marker, content[start + 2 : offset], start + 2)


def _pack_segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _add_other_segment(metadata: Metadata, marker: int, payload: bytes) -> None:
    identifier = payload[:40].partition(b"\0")[0]
    if (marker, identifier) in ((_APP0, b"JFXX"), (_APP2, b"ICC_PROFILE"), (_APP14, b"Adobe")):
        return  # A thumbnail, or the pixels' color encoding.
    if marker == _COMMENT:
        label = "the JPEG comment"
    elif payload.startswith(_EXTENDED_XMP_PREFIX):
        label = xmp.EXTENDED_XMP
    else:
        name = format_identifier(identifier) if identifier.isascii() else ""
        label = f"the APP{marker - _APP0} segment {name}".strip()
    if marker in _PIXEL_DEPENDENT_MARKERS:
        metadata.uncopyable.append(label)
    else:
        metadata.add_native_block(label, _pack_segment(marker, payload))


def _locate_embedded_images(index: bytes, index_offset: int) -> list[range]:
    """Return the file range of each secondary image in a Multi-Picture Format index."""
    if not ifd.has_tiff_header(index):
        return []
    root = next(ifd.iterate_ifds(index))
    table = root.entries[_MPF_ENTRY_TAG].value if _MPF_ENTRY_TAG in root.entries else b""
    rows = struct.iter_unpack(f"{root.byte_order}4xII4x", table[: len(table) // 16 * 16])
    return [
        range(index_offset + start, index_offset + start + size) for size, start in rows if start
    ]


def _add_attachments(
    metadata: Metadata, content: bytes, image_end: int, embedded_ranges: list[range]
) -> None:
    """Remove the MPF images from the bytes after `image_end`, and split the rest as XMP says."""
    declared = xmp.list_attachments(metadata.xmp)
    trailer = b""
    offset = image_end
    for image in sorted(embedded_ranges, key=lambda image: image.start):
        is_valid = image.start >= offset and content.startswith(b"\xff\xd8", image.start)
        if is_valid and (xmp.ATTACHED_MEDIA, len(image)) not in declared:
            trailer = trailer + content[offset : image.start]
            offset = image.stop
            is_gain_map = (xmp.GAIN_MAP, len(image)) in declared
            if is_gain_map:
                declared.remove((xmp.GAIN_MAP, len(image)))
            metadata.uncopyable.append(xmp.GAIN_MAP if is_gain_map else _MPF_IMAGES)
    trailer += content[offset:]
    offset = len(trailer) - sum(size for _, size in declared)  # Readers count back from the end.
    if offset < 0:  # An editor removed the attachments and left their declaration.
        declared = []
        offset = len(trailer)
    if trailer[:offset].strip(b"\0\xff"):
        metadata.attachments[TRAILING_DATA] = trailer[:offset]
    for label, size in declared:
        if label == xmp.GAIN_MAP:
            metadata.uncopyable.append(label)
        else:
            previous = metadata.attachments.get(label, b"")
            metadata.attachments[label] = previous + trailer[offset : offset + size]
        offset += size
