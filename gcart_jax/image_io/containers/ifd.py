"""Image file directories (IFDs), the tag tables that TIFF files and EXIF blocks consist of."""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

BYTE = 1
SHORT = 3
LONG = 4
RATIONAL = 5
UNDEFINED = 7
POINTER_TYPES = (13, 18)
_TYPE_SIZES = {
    **dict.fromkeys((1, 2, 6, 7, 129), 1),
    **dict.fromkeys((3, 8), 2),
    **dict.fromkeys((4, 9, 11, 13), 4),
    **dict.fromkeys((5, 10, 12, 16, 17, 18), 8),
}
_INTEGER_CODES = {1: "B", 3: "H", 4: "I", 5: "I", 8: "h", 9: "i", 13: "I", 16: "Q", 18: "Q"}
_HEADERS = {b"II*\0": ("<", "I"), b"MM\0*": (">", "I"), b"II+\0": ("<", "Q"), b"MM\0+": (">", "Q")}


class Entry(NamedTuple):
    """One tag's value, as stored. The offsets are from the start of the TIFF header."""

    field_type: int
    value_count: int
    value: bytes | memoryview
    entry_offset: int = 0
    value_offset: int = 0


class Ifd(NamedTuple):
    entries: dict[int, Entry]
    byte_order: str
    """The `struct` prefix, "<" or ">"."""
    link_offset: int = 0
    """The position of the pointer to the next IFD."""
    next_offset: int = 0

    def get_integers(self, tag: int) -> tuple[int, ...]:
        """Return the values of an integer tag, or () if it is absent. A rational is two values."""
        entry = self.entries.get(tag)
        if entry is None or entry.field_type not in _INTEGER_CODES:
            return ()
        code = self.byte_order + _INTEGER_CODES[entry.field_type]
        return tuple(value for (value,) in struct.iter_unpack(code, entry.value))

    def get_integer(self, tag: int, default: int = 0) -> int:
        """Return the first value of an integer tag, or `default` if it is absent."""
        return next(iter(self.get_integers(tag)), default)


def has_tiff_header(content: bytes) -> bool:
    """Return whether `content` starts like a TIFF file, a BigTIFF file or an EXIF block."""
    return content[:4] in _HEADERS and len(content) >= (16 if is_big_tiff(content) else 8)


def is_big_tiff(content: bytes) -> bool:
    """Return whether the TIFF header of `content` declares 64-bit offsets."""
    return b"+" in content[:4]


def read_ifd(content: bytes, offset: int) -> Ifd:
    """Read the IFD at `offset`. Like other readers, skip entries that point outside `content`."""
    byte_order, pointer_code = _HEADERS[content[:4]]
    pointer = struct.Struct(byte_order + pointer_code)
    counter = struct.Struct(byte_order + ("H" if pointer_code == "I" else "Q"))
    layout = struct.Struct(f"{byte_order}HH{2 * pointer_code}")
    first_entry = offset + counter.size
    if offset < 8 or first_entry > len(content):
        return Ifd({}, byte_order)
    link_offset = first_entry + counter.unpack_from(content, offset)[0] * layout.size
    entries = {}
    view = memoryview(content)
    for position in range(first_entry, min(link_offset, len(view) - layout.size + 1), layout.size):
        tag, field_type, count, value_offset = layout.unpack_from(content, position)
        size = _TYPE_SIZES.get(field_type, 0) * count
        if size <= pointer.size:
            value_offset = position + layout.size - pointer.size
        if field_type in _TYPE_SIZES and value_offset + size <= len(content):
            value = view[value_offset : value_offset + size]
            entries[tag] = Entry(field_type, count, value, position, value_offset)
    if link_offset + pointer.size > len(content):
        return Ifd(entries, byte_order)
    return Ifd(entries, byte_order, link_offset, pointer.unpack_from(content, link_offset)[0])


def iterate_ifds(content: bytes) -> Iterator[Ifd]:
    """Yield the chain of top-level IFDs, which has at least one, possibly empty, element."""
    byte_order, pointer_code = _HEADERS[content[:4]]
    (offset,) = struct.unpack_from(
        byte_order + pointer_code, content, 4 if pointer_code == "I" else 8
    )
    visited: set[int] = set()
    while offset not in visited:
        visited |= {offset, 0}
        ifd = read_ifd(content, offset)
        yield ifd
        offset = ifd.next_offset


def make_entry(byte_order: str, field_type: int, *values: int) -> Entry:
    """Return an entry of integers. A rational takes two values."""
    packed = struct.pack(f"{byte_order}{len(values)}{_INTEGER_CODES[field_type]}", *values)
    return Entry(field_type, len(packed) // _TYPE_SIZES[field_type], packed)


def make_header(byte_order: str) -> bytearray:
    """Return a TIFF header that points to no IFD yet."""
    return bytearray(b"II*\0" if byte_order == "<" else b"MM\0*") + bytes(4)


def append_ifd(content: bytearray, byte_order: str, entries: Mapping[int, Entry]) -> int:
    """Append an IFD and its values to `content`, point the header to it, and return its offset."""
    content += bytes(len(content) % 2)
    offset = len(content)
    values = bytearray()
    content += struct.pack(f"{byte_order}H", len(entries))
    values_offset = len(content) + 12 * len(entries) + 4
    for tag, entry in sorted(entries.items()):
        inline = bytes(entry.value)
        if len(inline) > 4:
            inline = struct.pack(f"{byte_order}I", values_offset + len(values))
            values += bytes(entry.value) + bytes(len(entry.value) % 2)
        content += struct.pack(
            f"{byte_order}HHI4s", tag, entry.field_type, entry.value_count, inline
        )
    content += bytes(4) + values
    struct.pack_into(f"{byte_order}I", content, 4, offset)
    return offset
