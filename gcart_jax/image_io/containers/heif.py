"""The boxes and items of HEIC and AVIF files (ISO/IEC 23008-12)."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gcart_jax.image_io.containers.base import Metadata, format_identifier
from gcart_jax.image_io.containers.ifd import has_tiff_header
from gcart_jax.image_io.containers.isobmff import iterate_boxes, pack_box
from gcart_jax.image_io.containers.xmp import ATTACHED_MEDIA, GAIN_MAP

_STORAGE_BOXES = (b"ftyp", b"meta", b"mdat", b"free", b"skip")
_STORAGE_PROPERTIES = b"ispe hvcC av1C pixi colr irot imir clap a1op a1lx lsel".split()
_ALPHA_URNS = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_XMP_TYPE = b"mimeapplication/rdf+xml"
# Readable labels for box types, item types and auxiliary URNs. Others are named by their code.
_LABELS = {
    b"moov": "the image sequence",
    b"mpvd": ATTACHED_MEDIA,
    b"tmap": GAIN_MAP,
    b"urn:com:apple:photo:2020:aux:hdrgainmap": GAIN_MAP,
    b"urn:mpeg:hevc:2015:auxid:2": "the depth map",
    b"urn:mpeg:mpegB:cicp:systems:auxiliary:depth": "the depth map",
}


@dataclass
class _Cursor:
    """A read position within one box's payload."""

    content: bytes
    offset: int
    end: int

    def read_bytes(self, count: int | None = None) -> bytes:
        start = self.offset
        self.offset = self.end if count is None else self.offset + count
        if self.offset > self.end:
            raise ValueError("a HEIF box is truncated")
        return self.content[start : self.offset]

    def read_integer(self, byte_count: int) -> int:
        return int.from_bytes(self.read_bytes(byte_count))

    def read_version(self) -> int:
        return self.read_bytes(4)[0]

    def iterate_boxes(self) -> Iterator[tuple[bytes, "_Cursor"]]:
        for box in iterate_boxes(io.BytesIO(self.content), self.offset, self.end):
            yield box.box_type, _Cursor(self.content, box.payload_start, box.end)


class _Extent(NamedTuple):
    start: int
    size: int
    base_offset: int
    offset_field: slice
    size_field: slice


@dataclass
class _Item:
    item_type: bytes = b""
    """For a `mime` item, followed by its content type and encoding."""
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    extents: list[_Extent] = field(default_factory=list)


class PrimaryImage(NamedTuple):
    code_points: tuple[int, int] | None
    """The ITU-T H.273 color primaries and transfer characteristics."""
    is_premultiplied: bool
    is_high_bit_depth: bool
    """Whether it has 10 or 12 bits per sample."""


def describe_primary_image(content: bytes) -> PrimaryImage:
    """Return the tags of an AVIF file that Pillow does not report."""
    primary_id, items = _read_items(content)
    primary = items[primary_id]
    tiles = [items[tile_id] for tile_id in primary.references.get(b"dimg", [])[:1]]
    properties = [pair for item in (primary, *tiles) for pair in item.properties]
    code_points = (
        (int.from_bytes(data[4:6]), int.from_bytes(data[6:8]))
        for box_type, data in properties
        if box_type == b"colr" and data.startswith(b"nclx")
    )
    codec_flags = int.from_bytes(dict(properties).get(b"av1C", b"")[2:3])
    return PrimaryImage(
        next(code_points, None), b"prem" in primary.references, bool(codec_flags & 0x40)
    )


def read_metadata(content: bytes) -> Metadata:
    """Return the metadata of a HEIC or AVIF file's primary image, and list its other items."""
    metadata = Metadata()
    (primary_id, items) = _read_items(content)
    for box_type, _ in _Cursor(content, 0, len(content)).iterate_boxes():
        if box_type not in _STORAGE_BOXES:
            metadata.uncopyable.append(_get_label("box", box_type))
    for box_type, data in items[primary_id].properties:
        has_square_pixels = box_type == b"pasp" and data[:4] == data[4:]
        if box_type not in _STORAGE_PROPERTIES and not has_square_pixels:
            metadata.uncopyable.append(_get_label("property", box_type))
    source_ids = {index for item in items.values() for index in item.references.get(b"dimg", [])}
    other_image_count = 0
    for item_id, item in items.items():
        is_thumbnail = b"thmb" in item.references
        if item_id in (primary_id, *source_ids) or is_thumbnail or not item.item_type:
            continue
        properties = dict(item.properties)
        if b"auxC" in properties:
            urn = properties[b"auxC"][4:].partition(b"\0")[0]
            if urn not in _ALPHA_URNS:
                metadata.uncopyable.append(_get_label("auxiliary image", urn))
        elif b"ispe" in properties and item.item_type not in _LABELS:
            other_image_count += 1
        elif primary_id in item.references.get(b"cdsc", [primary_id]):
            _add_item(metadata, item, content)
    if other_image_count:
        plural = "s" if other_image_count > 1 else ""
        metadata.uncopyable.append(f"{other_image_count} other image{plural}")
    return metadata


def write_metadata(encoded: bytes, metadata: Metadata) -> bytes:
    """Return `encoded` with its placeholder EXIF and XMP items redirected to `metadata`'s."""
    exif = metadata.exif_block
    payloads = {b"Exif": exif and bytes(4) + exif, _XMP_TYPE: metadata.xmp}
    content = bytearray(encoded)
    for item in _read_items(encoded)[1].values():
        payload = payloads.get(item.item_type)
        if payload:
            (extent,) = item.extents
            content[extent.start : extent.start + extent.size] = bytes(extent.size)
            content += pack_box(b"mdat", payload)
            for position, value in (
                (extent.offset_field, len(content) - len(payload) - extent.base_offset),
                (extent.size_field, len(payload)),
            ):
                content[position] = value.to_bytes(position.stop - position.start)
    return bytes(content)


def _get_label(kind: str, code: bytes) -> str:
    return _LABELS.get(code, f"the HEIF {kind} {format_identifier(code)}")


def _add_item(metadata: Metadata, item: _Item, content: bytes) -> None:
    data = b"".join(content[extent.start : extent.start + extent.size] for extent in item.extents)
    if item.item_type == b"Exif":
        block = data[4 + int.from_bytes(data[:4]) :]
        metadata.add_exif(block if has_tiff_header(block) else data[4:])  # Tolerate a bad offset.
    elif item.item_type == _XMP_TYPE and metadata.xmp is None:
        metadata.xmp = data
    elif item.item_type == b"iptc" and metadata.iptc is None:
        metadata.iptc = data
    else:
        metadata.uncopyable.append(_get_label("item", item.item_type.removeprefix(b"mime")))


def _read_items(content: bytes) -> tuple[int, dict[int, _Item]]:
    """Return the primary item's ID, and every item by ID."""
    items: dict[int, _Item] = defaultdict(_Item)
    meta = dict(_Cursor(content, 0, len(content)).iterate_boxes()).get(b"meta")
    if meta is None:  # An image sequence need not have items.
        return 0, items
    meta.read_version()
    boxes = dict(meta.iterate_boxes())
    primary_id = 0
    box = boxes.get(b"pitm")
    if box:
        primary_id = box.read_integer(4 if box.read_version() else 2)
    box = boxes.get(b"iinf")
    if box:
        _read_types(box, items)
    box = boxes.get(b"iref")
    if box:
        id_size = 4 if box.read_version() else 2
        for reference_type, entry in box.iterate_boxes():
            targets = items[entry.read_integer(id_size)].references.setdefault(reference_type, [])
            targets += [entry.read_integer(id_size) for _ in range(entry.read_integer(2))]
    box = boxes.get(b"iprp")
    if box:
        _read_properties(box, items)
    box = boxes.get(b"iloc")
    if box:
        _read_extents(box, boxes[b"idat"].offset if b"idat" in boxes else 0, items)
    return primary_id, items


def _read_types(box: _Cursor, items: dict[int, _Item]) -> None:
    box.read_integer(4 if box.read_version() else 2)
    for _, entry in box.iterate_boxes():
        item = items[entry.read_integer(4 if entry.read_version() > 2 else 2)]
        item.item_type = entry.read_bytes(6)[2:]
        if item.item_type == b"mime":
            item.item_type += entry.read_bytes().partition(b"\0")[2].rstrip(b"\0")


def _read_properties(box: _Cursor, items: dict[int, _Item]) -> None:
    properties: list[tuple[bytes, bytes]] = []
    for box_type, child in box.iterate_boxes():
        if box_type == b"ipco":
            properties = [(name, value.read_bytes()) for name, value in child.iterate_boxes()]
        elif box_type == b"ipma":
            version, _, _, flags = child.read_bytes(4)
            index_size, index_mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
            for _ in range(child.read_integer(4)):
                item = items[child.read_integer(4 if version else 2)]
                for _ in range(child.read_integer(1)):
                    index = child.read_integer(index_size) & index_mask
                    if index:
                        item.properties += properties[index - 1 : index]


def _read_extents(box: _Cursor, idat_offset: int, items: dict[int, _Item]) -> None:
    version = box.read_version()
    offset_size, length_size = divmod(box.read_integer(1), 16)
    base_size, index_size = divmod(box.read_integer(1), 16)
    id_size = 4 if version == 2 else 2
    for _ in range(box.read_integer(id_size)):
        item = items[box.read_integer(id_size)]
        is_in_idat = version > 0 and box.read_integer(2) & 0xF == 1
        box.read_integer(2)  # The data reference index.
        base_offset = box.read_integer(base_size) + (idat_offset if is_in_idat else 0)
        for _ in range(box.read_integer(2)):
            box.read_integer(index_size if version else 0)
            offset_field = slice(box.offset, box.offset + offset_size)
            size_field = slice(offset_field.stop, offset_field.stop + length_size)
            start = base_offset + box.read_integer(offset_size)
            size = box.read_integer(length_size)
            item.extents.append(_Extent(start, size, base_offset, offset_field, size_field))
