"""XMP packets. A packet is serialized again only if a property must be removed from it."""

import re
from collections.abc import Collection
from xml.dom import minidom
from xml.parsers.expat import ExpatError

GAIN_MAP = "the HDR gain map"
ATTACHED_MEDIA = "the appended video or depth map"
EXTENDED_XMP = "the extended XMP"
_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>\s*))(\d)""")
# The prefixes of the properties that refer to another part of the file, by that part's label.
_REFERENCES = {
    GAIN_MAP: ("hdrgm:", "HDRGainMap:", "apdi:"),
    ATTACHED_MEDIA: (
        "GCamera:MotionPhoto",
        "GCamera:MicroVideo",
        "Camera:MotionPhoto",
        "Camera:MicroVideo",
        "Container:Directory",
    ),
    EXTENDED_XMP: ("xmpNote:HasExtendedXMP",),
}
_Property = minidom.Attr | minidom.Element


def read_orientation(packet: bytes | None) -> int | None:
    """Return the packet's `tiff:Orientation`, or None if it has none."""
    match = _ORIENTATION.search(packet or b"")
    return int(match[2]) if match else None


def list_properties(packet: bytes) -> dict[str, object]:
    """Return, by name, the value of each property that an enhanced copy must preserve."""
    packet = _reset_orientation(packet)
    document = _parse_packet(packet)
    if document is None:
        return {"packet": packet}
    references = tuple(prefix for prefixes in _REFERENCES.values() for prefix in prefixes)
    return {
        # A parser normalizes the whitespace in attributes.
        str(node.nodeName): _get_text(node).split()
        for node in _find_properties(document)
        if not str(node.nodeName).startswith(references)
    }


def list_attachments(packet: bytes | None) -> list[tuple[str, int]]:
    """Return the label and byte count of each file that is declared to end the photo, in order."""
    document = _parse_packet(packet or b"")
    if document is None:
        return []
    declared = [
        (GAIN_MAP if _is_gain_map(item) else ATTACHED_MEDIA, item.getAttribute("Item:Length"))
        for item in document.getElementsByTagName("Container:Item")[1:]
    ] or [
        (ATTACHED_MEDIA, _get_text(node))
        for node in _find_properties(document)
        if str(node.nodeName).endswith("VideoOffset")
    ]
    return [(label, int(size)) for label, size in declared if re.fullmatch(r"[0-9]{1,12}", size)]


def update_packet(packet: bytes, kept_labels: Collection[str], max_bytes: int | None) -> bytes:
    """Return the packet for an upright copy, without references to parts that the copy lacks.

    Args:
        packet: The input's packet. One that is not valid XML only has its orientation reset.
        kept_labels: The labels of the attachments and native blocks that the copy holds.
        max_bytes: The output format's limit. A larger packet loses its largest properties.
    """
    packet = _reset_orientation(packet)
    document = _parse_packet(packet)
    if document is None:
        return packet
    stale_prefixes = tuple(
        prefix for label in _REFERENCES.keys() - kept_labels for prefix in _REFERENCES[label]
    )
    stale_nodes = [
        item.parentNode if item.parentNode and item.parentNode.nodeName == "rdf:li" else item
        for item in document.getElementsByTagName("Container:Item")
        if _is_gain_map(item)
    ] + [
        node for node in _find_properties(document) if str(node.nodeName).startswith(stale_prefixes)
    ]
    if not stale_nodes and (max_bytes is None or len(packet) <= max_bytes):
        return packet
    for node in dict.fromkeys(stale_nodes):
        _remove_node(node)
    properties = sorted(_find_properties(document), key=lambda node: len(_get_text(node)))
    while True:
        packet = document.toxml().partition("?>")[2].encode()
        if max_bytes is None or len(packet) <= max_bytes or not properties:
            return packet
        _remove_node(properties.pop())


def _reset_orientation(packet: bytes) -> bytes:
    return _ORIENTATION.sub(rb"\g<1>1", packet)


def _parse_packet(packet: bytes) -> minidom.Document | None:
    try:
        return minidom.parseString(packet.rstrip(b"\0"))
    except (ExpatError, LookupError, ValueError):  # The last two are for unknown encodings.
        return None


def _is_gain_map(item: minidom.Element) -> bool:
    return item.getAttribute("Item:Semantic") == "GainMap"


def _find_properties(document: minidom.Document) -> list[_Property]:
    """Return the attributes and child elements of each top-level `rdf:Description`."""
    return [
        node
        for description in document.getElementsByTagName("rdf:Description")
        if description.parentNode and description.parentNode.nodeName == "rdf:RDF"
        for node in (*description.attributes.values(), *description.childNodes)
        if isinstance(node, _Property) and not str(node.nodeName).startswith(("xmlns", "rdf:"))
    ]


def _get_text(node: _Property) -> str:
    if isinstance(node, minidom.Attr):
        return node.value
    return "".join(child.toxml() for child in node.childNodes)


def _remove_node(node: minidom.Node) -> None:
    if isinstance(node, minidom.Attr) and node.ownerElement:
        node.ownerElement.removeAttributeNode(node)
    elif isinstance(node, minidom.Element) and isinstance(node.parentNode, minidom.Element):
        node.parentNode.removeChild(node)
