"""The format-independent metadata record."""

from dataclasses import dataclass, field

from gcart_jax.image_io.containers.exif import Exif

TRAILING_DATA = "the data after the image"


@dataclass
class Metadata:
    """Everything in an image file besides its pixels and color profile.

    The keys of the dictionaries are noun phrases for messages.
    """

    exif: Exif | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    """IPTC IIM datasets."""
    photoshop: bytes | None = None
    """Photoshop image resources, without IPTC and thumbnails."""
    dots_per_inch: tuple[float, float] | None = None
    native_blocks: dict[str, bytes] = field(default_factory=dict)
    """Serialized segments or chunks, which are valid only in a file of the same format."""
    attachments: dict[str, bytes] = field(default_factory=dict)
    """What follows a JPEG's image, such as a motion photo's video, in file order."""
    uncopyable: list[str] = field(default_factory=list)
    """Items that depend on the original pixels or file offsets, or that cannot be parsed."""

    @property
    def exif_block(self) -> bytes | None:
        """The EXIF as one block from its TIFF header on, or None if there is no such block."""
        return self.exif.content if self.exif else None

    def add_native_block(self, label: str, block: bytes) -> None:
        """Append `block` to the native blocks that have this `label`."""
        self.native_blocks[label] = self.native_blocks.get(label, b"") + block

    def add_exif(self, block: bytes) -> None:
        """Parse `block` as the file's EXIF, or list it as uncopyable."""
        exif = Exif.parse(block.removeprefix(b"Exif\0\0"))
        if exif is None:
            self.uncopyable.append("an invalid EXIF block")
        elif self.exif is None:
            self.exif = exif
        else:
            self.uncopyable.append("a second EXIF block")


def format_identifier(identifier: bytes) -> str:
    """Decode an identifier from a file for a message, without its control characters."""
    return "".join(filter(str.isprintable, identifier.decode("latin-1"))).strip()
