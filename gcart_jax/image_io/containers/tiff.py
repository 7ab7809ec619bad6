"""The pages and metadata tags of TIFF files."""

from typing import NamedTuple

from PIL.ExifTags import Base

from gcart_jax.image_io.containers import ifd, photoshop
from gcart_jax.image_io.containers.base import Metadata
from gcart_jax.image_io.containers.exif import STORAGE_TAGS, Exif
from gcart_jax.image_io.containers.ifd import Entry, Ifd

_PIXEL_DEPENDENT_TAGS = {37724: "the Photoshop layers", 52545: "the C2PA manifest"}
_BLOCK_TAGS = (Base.XMLPacket, Base.IPTCNAA, Base.ImageResources)
_RAW_PHOTOMETRICS = (32803, 34892)  # A color filter array, and DNG's linear raw.
_REDUCED_FLAG = 1
_MASK_FLAG = 4


class TiffLayout(NamedTuple):
    is_raw: bool
    """Whether any page or SubIFD holds undeveloped sensor data."""
    starts_with_preview: bool
    """Whether the first page, which decoders read, is a reduced copy of another image."""
    has_pages: bool
    """Whether it has further pages besides thumbnails and masks."""
    is_gray: bool
    alpha_index: int | None
    """The index of alpha among the channels after the colors."""


def read_layout(content: bytes) -> TiffLayout:
    """Return what the tags of a TIFF file state about its images."""
    first_page, *later_pages = ifd.iterate_ifds(content)
    children = _read_children(content, first_page)
    is_reduced = bool(first_page.get_integer(Base.NewSubfileType) & _REDUCED_FLAG)
    # A fourth channel that is not described is alpha, as in libtiff.
    extra_samples = first_page.get_integers(Base.ExtraSamples) or (2,)
    return TiffLayout(
        is_raw=any(map(_is_sensor_data, [first_page, *later_pages, *children])),
        starts_with_preview=any(
            page.get_integer(Base.ImageWidth) > first_page.get_integer(Base.ImageWidth)
            for page in children + (later_pages if is_reduced else [])
        ),
        has_pages=any(map(_is_full_image, later_pages)),
        is_gray=first_page.get_integer(Base.PhotometricInterpretation) < 2,
        alpha_index=next((index for index, kind in enumerate(extra_samples) if kind), None),
    )


def read_metadata(content: bytes) -> Metadata:
    """Return the metadata of a TIFF file's first page."""
    first_page, *later_pages = ifd.iterate_ifds(content)
    xmp, iptc, resources = (
        bytes(first_page.entries[tag].value) if tag in first_page.entries else b""
        for tag in _BLOCK_TAGS
    )
    resource_iptc, other_resources = photoshop.split_resources(resources)
    metadata = Metadata(xmp=xmp or None, iptc=iptc or resource_iptc, photoshop=other_resources)
    excluded = {*STORAGE_TAGS, *_BLOCK_TAGS, *_PIXEL_DEPENDENT_TAGS}
    entries = {tag: entry for tag, entry in first_page.entries.items() if tag not in excluded}
    if entries:
        metadata.exif = Exif.from_root(content, Ifd(entries, first_page.byte_order))
    metadata.uncopyable += [
        label for tag, label in _PIXEL_DEPENDENT_TAGS.items() if tag in first_page.entries
    ]
    for page in later_pages + _read_children(content, first_page):
        if page.get_integer(Base.NewSubfileType) & _MASK_FLAG:
            metadata.uncopyable.append("the TIFF mask")
        elif Base.ImageWidth in page.entries:
            metadata.uncopyable.append("the TIFF's other images")
    return metadata


def write_metadata(encoded: bytes, metadata: Metadata) -> bytes:
    """Return `encoded`, a one-page TIFF file in the EXIF's byte order, with `metadata` added.

    An EXIF block is itself a TIFF structure. It starts the file, so its offsets stay valid.
    """
    page = next(ifd.iterate_ifds(encoded))
    order = page.byte_order
    entries = dict(page.entries)
    if metadata.dots_per_inch:
        entries[Base.ResolutionUnit] = ifd.make_entry(order, ifd.SHORT, 2)
        for index, dpi in enumerate(metadata.dots_per_inch):
            hundredths = min(round(100 * dpi), 2**32 - 1)
            entries[Base.XResolution + index] = ifd.make_entry(order, ifd.RATIONAL, hundredths, 100)
    content = ifd.make_header(order)
    if metadata.exif and metadata.exif.content:
        content = bytearray(metadata.exif.content) + bytes(len(metadata.exif.content) % 2)
        exif_entries = metadata.exif.root.entries
        if Base.XResolution in exif_entries:
            del entries[Base.ResolutionUnit]  # The EXIF's own unit applies, or the default.
        entries |= {tag: entry for tag, entry in exif_entries.items() if tag not in STORAGE_TAGS}
    blocks = metadata.xmp, metadata.iptc, metadata.photoshop
    for tag, block in zip(_BLOCK_TAGS, blocks, strict=True):
        if block:
            entries[tag] = Entry(
                ifd.UNDEFINED if tag == Base.IPTCNAA else ifd.BYTE, len(block), block
            )
    strip_offsets = (len(content) + offset for offset in page.get_integers(Base.StripOffsets))
    entries[Base.StripOffsets] = ifd.make_entry(order, ifd.LONG, *strip_offsets)
    content += encoded
    ifd.append_ifd(content, order, entries)
    return bytes(content)


def _read_children(content: bytes, page: Ifd) -> list[Ifd]:
    return [ifd.read_ifd(content, offset) for offset in page.get_integers(Base.SubIFDs)]


def _is_full_image(page: Ifd) -> bool:
    flags = page.get_integer(Base.NewSubfileType)
    is_reduced = flags & (_REDUCED_FLAG | _MASK_FLAG) or page.get_integer(Base.SubfileType) == 2
    return Base.ImageWidth in page.entries and not is_reduced


def _is_sensor_data(page: Ifd) -> bool:
    is_mosaic = (
        Base.CFARepeatPatternDim in page.entries and page.get_integer(Base.SamplesPerPixel, 1) == 1
    )
    return is_mosaic or page.get_integer(Base.PhotometricInterpretation) in _RAW_PHOTOMETRICS
