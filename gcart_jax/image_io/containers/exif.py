"""EXIF blocks, edited in place so that the offsets inside maker notes stay valid."""

import struct
from dataclasses import dataclass, replace
from itertools import islice

from PIL.ExifTags import GPSTAGS, IFD, TAGS, Base

from gcart_jax.image_io.containers import ifd
from gcart_jax.image_io.containers.ifd import Entry, Ifd

MAX_JPEG_EXIF_BYTES = 65_527
ROOT = 0
# Each sub-IFD's pointer tag and the IFD that holds it, children first.
_PARENTS: dict[int, int] = {IFD.Interop: IFD.Exif, IFD.Exif: ROOT, IFD.GPSInfo: ROOT}
# The root IFD's tags that describe how one file stores its pixels, and so are not metadata.
STORAGE_TAGS = frozenset(
    {*range(254, 267), 273, *range(277, 282), 284, 292, 293, 297, 317, 320, *range(322, 326)}
    | {*range(330, 335), *range(338, 342), 347, *range(512, 522), *range(529, 533)}
    | {Base.InterColorProfile}
)
_GEOMETRY_TAGS = (
    (ROOT, Base.Orientation),
    (ROOT, Base.ImageWidth),
    (ROOT, Base.ImageLength),
    (IFD.Exif, Base.ExifImageWidth),
    (IFD.Exif, Base.ExifImageHeight),
)
_UNITS_PER_INCH = {2: 1.0, 3: 2.54}


@dataclass(frozen=True)
class Exif:
    """The tags of an EXIF block, or of a TIFF file's first page."""

    directories: dict[int, Ifd]
    """By pointer tag, or `ROOT`."""
    content: bytes | None = None
    """The block, from its TIFF header on. A TIFF file's tags are not one contiguous block."""

    @classmethod
    def parse(cls, block: bytes) -> "Exif | None":
        """Return the tags of a block that starts with a TIFF header, and otherwise None."""
        if not ifd.has_tiff_header(block) or ifd.is_big_tiff(block):
            return None
        return replace(cls.from_root(block, next(ifd.iterate_ifds(block))), content=block)

    @classmethod
    def from_root(cls, content: bytes, root: Ifd) -> "Exif":
        """Return the tags of `root` and of the EXIF IFDs that it points to within `content`."""
        directories = {ROOT: root}
        for pointer, parent in reversed(_PARENTS.items()):
            offset = directories[parent].get_integer(pointer) if parent in directories else 0
            if offset:
                directories[pointer] = ifd.read_ifd(content, offset)
        return cls(directories)

    @property
    def root(self) -> Ifd:
        return self.directories[ROOT]

    @property
    def orientation(self) -> int | None:
        return self.root.get_integer(Base.Orientation) or None

    @property
    def dots_per_inch(self) -> tuple[float, float] | None:
        scale = _UNITS_PER_INCH.get(self.root.get_integer(Base.ResolutionUnit, 2))
        terms = self.root.get_integers(Base.XResolution) + self.root.get_integers(Base.YResolution)
        if scale is None or len(terms) != 4 or 0 in terms:
            return None
        return scale * terms[0] / terms[1], scale * terms[2] / terms[3]

    def list_tags(self) -> dict[str, object]:
        """Return, by name, the value of each tag that an enhanced copy must preserve."""
        tags: dict[str, object] = {}
        for pointer, directory in self.directories.items():
            for tag, entry in directory.entries.items():
                is_storage = pointer == ROOT and tag in STORAGE_TAGS
                if not (is_storage or tag in _PARENTS or (pointer, tag) in _GEOMETRY_TAGS):
                    name = (GPSTAGS if pointer == IFD.GPSInfo else TAGS).get(tag, f"{tag:#06x}")
                    # Many maker notes hold absolute offsets, so one that has moved is corrupt.
                    is_position_dependent = tag == Base.MakerNote and len(entry.value) > 4
                    position = entry.value_offset if is_position_dependent else None
                    tags[name] = entry.field_type, bytes(entry.value), position
        return tags

    def update(self, width: int, height: int, max_bytes: int | None = None) -> "Exif | None":
        """Return the block for upright pixels of this size, without a thumbnail.

        Args:
            width: The output's width in pixels.
            height: The output's height in pixels.
            max_bytes: The output format's limit. A larger block loses its largest tags.
        """
        block = self._remove_thumbnail()
        if block is None or (max_bytes and len(block) > max_bytes):
            block = self._serialize(max_bytes)
        exif = Exif.parse(bytes(block))
        if exif is None:
            return None
        order = self.root.byte_order
        values = 1, width, height, width, height
        for (pointer, tag), value in zip(_GEOMETRY_TAGS, values, strict=True):
            directory = exif.directories.get(pointer)
            entry = directory.entries.get(tag) if directory else None
            if entry:
                is_long = entry.field_type == ifd.LONG or value > 0xFFFF
                replacement = ifd.make_entry(order, ifd.LONG if is_long else ifd.SHORT, value)
                struct.pack_into(f"{order}HI4s", block, entry.entry_offset + 2, *replacement[:3])
        return Exif.parse(bytes(block))

    def _remove_thumbnail(self) -> bytearray | None:
        if self.content is None:
            return None
        block = bytearray(self.content)
        for thumbnail in islice(ifd.iterate_ifds(self.content), 1, 2):
            block[self.root.link_offset : self.root.link_offset + 4] = bytes(4)
            start = thumbnail.get_integer(Base.JpegIFOffset)
            end = min(start + thumbnail.get_integer(Base.JpegIFByteCount), len(block))
            if block.startswith(b"\xff\xd8", start):
                if any(block[end:]):
                    block[start:end] = bytes(end - start)
                else:
                    del block[start:]
        return block

    def _serialize(self, max_bytes: int | None) -> bytearray:
        """Build a compact block. The maker note keeps its offset or is omitted."""
        entries = {
            (pointer, tag): entry
            for pointer, directory in self.directories.items()
            for tag, entry in directory.entries.items()
            if tag not in _PARENTS and entry.field_type not in ifd.POINTER_TYPES
        }
        maker_note = entries.get((IFD.Exif, Base.MakerNote))
        if maker_note and maker_note.value_offset > MAX_JPEG_EXIF_BYTES:  # Too much padding.
            del entries[IFD.Exif, Base.MakerNote]

        def count_bytes(key: tuple[int, int]) -> int:
            entry = entries[key]
            return len(entry.value) + (entry.value_offset if entry is maker_note else 0)

        block = _pack_entries(entries, self.root.byte_order)
        while max_bytes and len(block) > max_bytes:
            del entries[max(entries, key=count_bytes)]
            block = _pack_entries(entries, self.root.byte_order)
        return block


def _pack_entries(entries: dict[tuple[int, int], Entry], byte_order: str) -> bytearray:
    block = ifd.make_header(byte_order)
    directories: dict[int, dict[int, Entry]] = {pointer: {} for pointer in (*_PARENTS, ROOT)}
    for (pointer, tag), entry in entries.items():
        if (pointer, tag) == (IFD.Exif, Base.MakerNote) and len(entry.value) > 4:
            block += bytes(max(entry.value_offset - len(block), 0))
            position = struct.pack(f"{byte_order}I", len(block))
            block += entry.value
            entry = entry._replace(value=position)
        directories[pointer][tag] = entry
    for pointer, parent in _PARENTS.items():
        if directories[pointer]:
            offset = ifd.append_ifd(block, byte_order, directories[pointer])
            directories[parent][pointer] = ifd.make_entry(byte_order, ifd.LONG, offset)
    ifd.append_ifd(block, byte_order, directories[ROOT])
    return block
