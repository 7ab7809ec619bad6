"""Photoshop image resources, in which JPEG files and some others store IPTC."""

import struct

_SIGNATURE = b"8BIM"
_IPTC_ID = 0x0404
_THUMBNAIL_IDS = (0x0409, 0x040C)


def split_resources(block: bytes) -> tuple[bytes | None, bytes | None]:
    """Return the IPTC datasets in `block`, and its other resources except thumbnails."""
    iptc = b""
    others = b""
    offset = 0
    while block.startswith(_SIGNATURE, offset) and offset + 12 <= len(block):
        resource_id = int.from_bytes(block[offset + 4 : offset + 6])
        data_offset = offset + 6 + (block[offset + 6] + 2) // 2 * 2 + 4  # After a padded name.
        size = int.from_bytes(block[data_offset - 4 : data_offset])
        end = data_offset + size + size % 2
        if resource_id == _IPTC_ID:
            iptc += block[data_offset : data_offset + size]
        elif resource_id not in _THUMBNAIL_IDS:
            others += block[offset:end]
        offset = end
    others += block[offset:] if any(block[offset:]) else b""
    return iptc or None, others or None


def join_resources(iptc: bytes | None, others: bytes | None) -> bytes:
    """Return one block of resources. It is the inverse of `split_resources`."""
    if iptc is None:
        return others or b""
    header = _SIGNATURE + struct.pack(">HHI", _IPTC_ID, 0, len(iptc))
    return header + iptc + bytes(len(iptc) % 2) + (others or b"")
