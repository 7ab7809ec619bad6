"""The boxes of MP4 and MOV files, for the metadata that FFmpeg does not read or write intact."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import IO

from gcart_jax.errors import MediaError
from gcart_jax.image_io.containers.isobmff import Box, iterate_boxes, pack_box

_METADATA_BOXES = {b"udta", b"meta"}
# Top-level boxes that hold media, indexes or padding, which a muxer writes itself.
_STRUCTURAL_BOXES = {
    *(b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide", b"pdin"),
    *(b"styp", b"moof", b"mfra", b"sidx", b"ssix"),
}


def copy_metadata_boxes(source: Path, target: IO[bytes]) -> None:
    """Replace the movie's metadata in `target` with that of `source`, byte for byte.

    FFmpeg's muxer writes only the tags that it knows, or with `use_metadata_tags` writes all of
    them where Apple's software does not look, and duplicates `creation_time`.

    Args:
        source: An MP4 or MOV file.
        target: A flushed MP4 or MOV file that ends with its `moov` box, so that no media moves.
    """
    _, source_boxes = _read_movie_boxes(source)
    movie_start, target_boxes = _read_movie_boxes(Path(target.name))
    payload = b"".join(
        [content for box_type, content in target_boxes if box_type not in _METADATA_BOXES]
        + [content for box_type, content in source_boxes if box_type in _METADATA_BOXES]
    )
    target.seek(movie_start)
    target.write(pack_box(b"moov", payload))
    target.truncate()


def list_extra_data(path: Path) -> list[str]:
    """Name the data outside the movie, such as XMP in a `uuid` box or a camera's trailer."""
    with path.open("rb") as file:
        file_size = file.seek(0, os.SEEK_END)
        boxes = list(_iterate_complete_boxes(file, 0, file_size))
    names = [
        f"the {box.box_type.decode('latin-1')!a} box"
        for box in boxes
        if box.box_type not in _STRUCTURAL_BOXES
    ]
    has_trailer = bool(boxes) and boxes[-1].end < file_size
    return [*names, "the data after the last box"] if has_trailer else names


def check_movie_box(path: Path) -> None:
    """Raise `MediaError` if the `moov` box is truncated. FFmpeg would skip its last tracks."""
    with path.open("rb") as file:
        _find_movie_box(file)


def _find_movie_box(file: IO[bytes]) -> Box:
    for box in _iterate_complete_boxes(file, 0, file.seek(0, os.SEEK_END)):
        if box.box_type == b"moov":
            return box
    raise MediaError("it is damaged or truncated: its 'moov' box is incomplete")


def _read_movie_boxes(path: Path) -> tuple[int, list[tuple[bytes, bytes]]]:
    """Return the offset of the `moov` box, and the type and content of each of its children."""
    children = []
    with path.open("rb") as file:
        movie = _find_movie_box(file)
        for box in _iterate_complete_boxes(file, movie.payload_start, movie.end):
            file.seek(box.start)
            children.append((box.box_type, file.read(box.end - box.start)))
    return movie.start, children


def _iterate_complete_boxes(file: IO[bytes], start: int, end: int) -> Iterator[Box]:
    """Yield the boxes between two offsets, and stop at the first one that does not fit."""
    return takewhile(lambda box: box.is_complete, iterate_boxes(file, start, end))
