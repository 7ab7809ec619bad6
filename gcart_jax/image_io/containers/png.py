"""The chunks of PNG files, both before and after the image data."""

import struct
import zlib

from gcart_jax.image_io.containers import photoshop
from gcart_jax.image_io.containers.base import TRAILING_DATA, Metadata, format_identifier
from gcart_jax.image_io.containers.png_chunks import SIGNATURE_BYTES, iterate_chunks

# These describe how one file stores its pixels, and so are not metadata.
_STORAGE_TYPES = b"IHDR PLTE IDAT tRNS iCCP sRGB gAMA cHRM cICP sBIT hIST iDOT".split()
_TEXT_TYPES = (b"tEXt", b"zTXt", b"iTXt")
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_PROFILE_PREFIX = b"Raw profile type "  # ImageMagick's, GIMP's and ExifTool's hexadecimal blocks.
_MAX_TEXT_BYTES = 2**28
_METERS_PER_INCH = 0.0254


def read_metadata(content: bytes) -> Metadata:
    """Return the metadata of a PNG file."""
    metadata = Metadata()
    for chunk_type, view, end in iterate_chunks(content):
        if chunk_type in _STORAGE_TYPES:
            continue
        data = bytes(view)
        label = f"the PNG chunk {format_identifier(chunk_type)}"
        if chunk_type == b"IEND":
            metadata.uncopyable += [TRAILING_DATA] if any(content[end:]) else []
        elif chunk_type == b"eXIf":
            metadata.add_exif(data)
        elif chunk_type == b"pHYs" and data[8:] == b"\1":
            x, y = struct.unpack_from(">II", data)
            metadata.dots_per_inch = x * _METERS_PER_INCH, y * _METERS_PER_INCH
        elif chunk_type in _TEXT_TYPES:
            _add_text(metadata, chunk_type, data)
        elif chunk_type[3:].islower() or chunk_type == b"tIME":  # The safe-to-copy bit.
            metadata.add_native_block(label, _pack_chunk(chunk_type, data))
        else:
            metadata.uncopyable.append(label)
    return metadata


def write_metadata(encoded: bytes, metadata: Metadata) -> bytes:
    """Return `encoded`, a PNG file without metadata, with `metadata` before its image data."""
    chunks = []
    if metadata.dots_per_inch:
        x, y = (min(round(dpi / _METERS_PER_INCH), 2**31 - 1) for dpi in metadata.dots_per_inch)
        chunks.append(_pack_chunk(b"pHYs", struct.pack(">IIB", x, y, 1)))
    if metadata.exif_block:
        chunks.append(_pack_chunk(b"eXIf", metadata.exif_block))
    if metadata.xmp:
        chunks.append(_pack_chunk(b"iTXt", _XMP_KEYWORD + bytes(5) + metadata.xmp))
    resources = photoshop.join_resources(metadata.iptc, metadata.photoshop)
    if resources:
        text = f"\niptc\n{len(resources):8}\n{resources.hex(chr(10), -36)}\n".encode()
        chunks.append(_pack_chunk(b"zTXt", _PROFILE_PREFIX + b"iptc\0\0" + zlib.compress(text)))
    header = [encoded[:SIGNATURE_BYTES]]
    start = SIGNATURE_BYTES
    for chunk_type, _, end in iterate_chunks(encoded):
        if chunk_type == b"IDAT":
            break
        if chunk_type != b"pHYs":  # The encoder's default resolution.
            header.append(encoded[start:end])
        start = end
    return b"".join([*header, *chunks, *metadata.native_blocks.values(), encoded[start:]])


def _pack_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + chunk_type + data + zlib.crc32(chunk_type + data).to_bytes(4)


def _add_text(metadata: Metadata, chunk_type: bytes, data: bytes) -> None:
    """Store a text chunk as the EXIF, XMP or IPTC that it holds, or else as a native block."""
    keyword, _, body = data.partition(b"\0")
    label = f"the PNG text '{format_identifier(keyword)}'"
    is_profile = keyword.startswith(_PROFILE_PREFIX)
    profile_type = keyword.removeprefix(_PROFILE_PREFIX) if is_profile else b""
    try:
        match profile_type:
            case b"" if keyword == _XMP_KEYWORD and metadata.xmp is None:
                metadata.xmp = _decode_text(chunk_type, body)
            case b"xmp" if metadata.xmp is None:
                metadata.xmp = _decode_profile(chunk_type, body)
            case b"exif" | b"APP1":
                metadata.add_exif(_decode_profile(chunk_type, body))
            case b"iptc" if metadata.iptc is None:
                block = _decode_profile(chunk_type, body)
                is_bare = not block.startswith(b"8BIM")
                parts = (block, None) if is_bare else photoshop.split_resources(block)
                metadata.iptc, metadata.photoshop = parts
            case _:
                metadata.add_native_block(label, _pack_chunk(chunk_type, data))
    except (ValueError, zlib.error):
        metadata.uncopyable.append(label)


def _decode_text(chunk_type: bytes, body: bytes) -> bytes:
    if chunk_type == b"iTXt":
        _language, _translated_keyword, text = body[2:].split(b"\0", 2)
        is_compressed = body[0] == 1
    else:
        is_compressed = chunk_type == b"zTXt"
        text = body[1:] if is_compressed else body
    if not is_compressed:
        return text
    decompressor = zlib.decompressobj()
    text = decompressor.decompress(text, _MAX_TEXT_BYTES)
    if not decompressor.eof:
        raise ValueError("the text is truncated or too long")
    return text


def _decode_profile(chunk_type: bytes, body: bytes) -> bytes:
    _, _name, _byte_count, digits = _decode_text(chunk_type, body).split(b"\n", 3)
    return bytes.fromhex(digits.decode())
