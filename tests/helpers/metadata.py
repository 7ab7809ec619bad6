"""Photos with EXIF, XMP, IPTC and ICC blocks, and readers that avoid the parsers under test."""

import io
import struct

import pyvips
from PIL import Image, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from tests.helpers.photos import (
    convert_to_uint8,
    insert_png_chunks,
    make_scene,
    save_heic,
    save_image,
)

PIXELS = convert_to_uint8(make_scene(16, 24))
XMP = b'<rdf:RDF xmlns:rdf="urn:rdf" xmlns:dc="urn:dc"><rdf:Description dc:title="A"/></rdf:RDF>'
IPTC = b"\x1c\x02\x78\x00\x09A caption"
THUMBNAIL = b"\xff\xd8a thumbnail of the dark photo\xff\xd9"
MAKER_NOTE = bytes(range(1, 101))
MAKER_NOTE_OFFSET = 700
OUTPUT_SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".gif", ".bmp"]
EXIF_VALUE = "Maker", "2020:01:02 03:04:05", {GPS.GPSLatitudeRef: "N"}
P3_PROFILE = pyvips.Image.profile_load("p3")


def build_exif(order="<", orientation=1, comment_bytes=8):
    """Return an EXIF block with gaps, so that serializing it again would move the maker note."""
    block = bytearray(1000 + comment_bytes)
    block[:8] = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8)
    short = struct.unpack(f"{order}I", struct.pack(f"{order}HH", orientation, 0))[0]
    north = struct.unpack(f"{order}I", b"N\0\0\0")[0]
    root = [(Base.Make, 2, 6, 500), (Base.Orientation, 3, 1, short)]
    directories = {
        8: [*root, (IFD.Exif, 4, 1, 100), (IFD.GPSInfo, 4, 1, 200)],
        100: [
            (Base.DateTimeOriginal, 2, 20, 600),
            (Base.MakerNote, 7, len(MAKER_NOTE), MAKER_NOTE_OFFSET),
            (Base.UserComment, 7, comment_bytes, 1000),
            (Base.ExifImageWidth, 4, 1, PIXELS.shape[1]),
            (Base.ExifImageHeight, 4, 1, PIXELS.shape[0]),
        ],
        200: [(GPS.GPSLatitudeRef, 2, 2, north)],
        300: [(Base.JpegIFOffset, 4, 1, 900), (Base.JpegIFByteCount, 4, 1, len(THUMBNAIL))],
    }
    values = {500: b"Maker\0", 600: b"2020:01:02 03:04:05\0", 900: THUMBNAIL}
    values |= {MAKER_NOTE_OFFSET: MAKER_NOTE, 1000: b"c" * comment_bytes}
    for offset, entries in directories.items():
        rows = b"".join(struct.pack(f"{order}HHII", *entry) for entry in entries)
        link = struct.pack(f"{order}I", 300 if offset == 8 else 0)
        values[offset] = struct.pack(f"{order}H", len(entries)) + rows + link
    for offset, value in values.items():
        block[offset : offset + len(value)] = value
    return b"Exif\0\0" + bytes(block)


def insert_jpeg_segment(path, marker, payload):
    content = path.read_bytes()
    segment = struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload
    path.write_bytes(content[:2] + segment + content[2:])
    return path


def write_photo(path, **blocks):
    """Write `PIXELS` with Pillow's `exif`, `xmp` and `icc_profile` options, or with `iptc`."""
    iptc = blocks.pop("iptc", None)
    if path.suffix == ".heic":
        return save_heic(PIXELS, path, **blocks)
    if path.suffix == ".tif":
        exif = Image.Exif()
        exif.load(blocks.pop("exif", b""))
        tags = {tag: exif.get_ifd(tag) if tag in tuple(IFD) else exif[tag] for tag in exif}
        tags |= {Base.XMLPacket: blocks.pop("xmp", None), Base.IPTCNAA: iptc}
        return save_image(
            PIXELS, path, tiffinfo={tag: value for tag, value in tags.items() if value}, **blocks
        )
    save_image(PIXELS, path, **blocks)
    if path.suffix == ".png" and "xmp" in blocks:
        insert_png_chunks(path, True, iTXt=b"XML:com.adobe.xmp" + bytes(5) + blocks["xmp"])
    if iptc:
        resource = b"8BIM\4\4\0\0" + len(iptc).to_bytes(4) + iptc
        insert_jpeg_segment(path, 0xED, b"Photoshop 3.0\0" + resource)
    return path


def read_item(content, kind):
    """Return a comparable value of one kind of metadata, or None."""
    with Image.open(io.BytesIO(content)) as image:
        if kind == "exif":
            exif = image.getexif()
            date = exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal)
            return date and (exif[Base.Make], date, exif.get_ifd(IFD.GPSInfo))
        if kind == "iptc" and image.format == "PNG":
            digits = image.text["Raw profile type iptc"].split("\n", 3)[3]
            return bytes.fromhex(digits).partition(IPTC[:5])[2]
        if kind == "iptc":
            return (IptcImagePlugin.getiptcinfo(image) or {}).get((2, 120))
        return image.info.get(kind)


def build_xmp(attributes="", children=""):
    """Return a packet with a rating, and these additional `attributes` and child elements."""
    prefixes = ("rdf", "xmp", "tiff", "dc", "hdrgm", "GCamera", "Container", "Item")
    namespaces = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in prefixes)
    return (
        f'<rdf:RDF {namespaces}><rdf:Description xmp:Rating="4" {attributes}>{children}'
        "</rdf:Description></rdf:RDF>"
    ).encode()
