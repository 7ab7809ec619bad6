"""Reading a photo's metadata in any format, and copying it into an encoded file as bytes."""

import io
from dataclasses import replace

from PIL import Image

from gcart_jax.image_io.containers import heif, jpeg, png, tiff, webp, xmp
from gcart_jax.image_io.containers.base import Metadata, format_identifier
from gcart_jax.image_io.containers.exif import MAX_JPEG_EXIF_BYTES
from gcart_jax.image_io.signatures import identify_format

_CONTAINERS = {"JPEG": jpeg, "PNG": png, "WEBP": webp, "TIFF": tiff, "AVIF": heif, "HEIC": heif}


def read_metadata(content: bytes) -> Metadata:
    """Return everything in an image file besides its pixels and color profile.

    Raises:
        ValueError: If the file's structure is invalid.
    """
    container = _CONTAINERS.get(identify_format(content))
    metadata = container.read_metadata(content) if container else _read_with_pillow(content)
    if metadata.exif and not metadata.dots_per_inch:
        metadata.dots_per_inch = metadata.exif.dots_per_inch
    return metadata


def adapt_metadata(
    metadata: Metadata,
    input_format: str,
    output_format: str,
    size: tuple[int, int],
    keep_attachments: bool,
) -> Metadata:
    """Return the metadata for an upright copy of a photo.

    Args:
        metadata: The input's metadata.
        input_format: The input's format, such as "JPEG".
        output_format: The output's format.
        size: The output's width and height.
        keep_attachments: Whether what follows a JPEG's image still applies to the output.

    Returns:
        A copy with updated geometry tags, and without what the output cannot reference.
    """
    is_same_format = input_format == output_format
    is_jpeg = output_format == "JPEG"
    native_blocks = metadata.native_blocks if is_same_format else {}
    attachments = metadata.attachments if is_same_format and keep_attachments else {}
    exif = metadata.exif
    packet = metadata.xmp
    if exif:
        exif = exif.update(*size, MAX_JPEG_EXIF_BYTES if is_jpeg else None)
    if packet:
        max_bytes = jpeg.MAX_XMP_BYTES if is_jpeg else None
        kept_labels = {*native_blocks, *([xmp.ATTACHED_MEDIA] if attachments else [])}
        packet = xmp.update_packet(packet, kept_labels, max_bytes)
    return replace(
        metadata, exif=exif, xmp=packet, native_blocks=native_blocks, attachments=attachments
    )


def write_metadata(encoded: bytes, metadata: Metadata) -> bytes:
    """Return the file `encoded` with as much of `metadata` as its format can hold."""
    container = _CONTAINERS.get(identify_format(encoded))
    return container.write_metadata(encoded, metadata) if container else encoded


def list_metadata(metadata: Metadata) -> dict[str, object]:
    """Return each item's value by its label. A block's fields are labeled "BLOCK FIELD"."""
    items: dict[str, object] = {}
    for block, fields in {
        "EXIF": metadata.exif.list_tags() if metadata.exif else None,
        "XMP": xmp.list_properties(metadata.xmp) if metadata.xmp else None,
    }.items():
        if fields is not None:
            items |= {block: True} | {f"{block} {name}": value for name, value in fields.items()}
    whole_blocks = {
        "IPTC": metadata.iptc,
        "the Photoshop resources": metadata.photoshop,
        "the resolution": metadata.dots_per_inch and tuple(map(round, metadata.dots_per_inch)),
    }
    items |= {label: value for label, value in whole_blocks.items() if value}
    items |= metadata.native_blocks | metadata.attachments
    return items | dict.fromkeys(metadata.uncopyable, True)


def _read_with_pillow(content: bytes) -> Metadata:
    """Read what Pillow reports of GIF, BMP and the formats that are never written."""
    with Image.open(io.BytesIO(content)) as image:
        info = image.info
    metadata = Metadata(xmp=info.get("xmp"))
    if "exif" in info:
        metadata.add_exif(info["exif"])
    dots_per_inch = info.get("dpi", (0, 0))
    if all(dots_per_inch):
        metadata.dots_per_inch = dots_per_inch
    if info.get("comment"):
        metadata.uncopyable.append("the comment")
    if "extension" in info and "loop" not in info:
        metadata.uncopyable.append(f"the GIF extension {format_identifier(info['extension'][0])}")
    return metadata
