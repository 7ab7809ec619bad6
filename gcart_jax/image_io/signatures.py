"""Identification of an image file's format by its first bytes."""

import re

SIGNATURE_BYTE_COUNT = 4096
_SIGNATURES = {
    "JPEG": re.compile(rb"\xff\xd8\xff"),
    "PNG": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "WEBP": re.compile(rb"RIFF....WEBP", re.DOTALL),
    # The raw formats that are not TIFF files, and CR2 and IIQ, whose TIFF pages are previews.
    "RAW": re.compile(
        rb"II\*\0....(CR\x02|IIII)|MM\0\*....MMMM|IIR[OS]|MMOR|IIU\0|II....HEAPCCDR"
        rb"|FUJIFILMCCD-RAW|FOVb|\0MRM|....ftypcrx ",
        re.DOTALL,
    ),
    "TIFF": re.compile(rb"II[*+]\0|MM\0[*+]"),
}
_HEIF_BRANDS = {
    "HEIC": {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs"},
    "AVIF": {b"avif", b"avis"},
}


def identify_format(content: bytes) -> str:
    """Return JPEG, PNG, WEBP, TIFF, HEIC, AVIF, RAW, or "" for any other content.

    Args:
        content: At least the first `SIGNATURE_BYTE_COUNT` bytes of the file.
    """
    for name, signature in _SIGNATURES.items():
        if signature.match(content):
            return name
    if content[4:8] != b"ftyp":
        return ""
    box_end = min(int.from_bytes(content[:4]), SIGNATURE_BYTE_COUNT)
    brands = {content[offset : offset + 4] for offset in range(8, box_end, 4)}
    return next((name for name, known in _HEIF_BRANDS.items() if brands & known), "")
