"""Parsing one CSV file into a header and rows, and finding the column that names the images."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from gcart_jax.datasets.split_names import tokenize_name
from gcart_jax.errors import DatasetError
from gcart_jax.image_io.listing import has_image_suffix

_MAX_BYTES = 2**29
_DELIMITERS = ",;\t|"
_QUOTE_ADVICE = 'Write a literal quote as "" inside a quoted cell'
_IMAGE_WORDS = {"file", "filename", "filepath", "path", "image", "img", "photo"}
CLASS_HEADERS = {"class", "classname", "classid", "category"}
LABEL_HEADERS = {"label", "labels", "target", *CLASS_HEADERS}
Lookup = Callable[[str], list[Path]]
"""Returns the image files that a cell matches."""


class Row(NamedTuple):
    line: int
    """The line on which the row starts, counted from 1."""
    cells: list[str]

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def get_key(self, column: int) -> str:
        """Return a header cell without case or separators: `Class_ID` gives `classid`."""
        return "".join(tokenize_name(self.get_cell(column)))


class ParsedTable(NamedTuple):
    header: Row
    """Has no cells if the file has no header."""
    rows: list[Row]
    image_column: int

    def get_column(self, column: int) -> list[str]:
        return [row.get_cell(column) for row in self.rows]

    def get_column_name(self, column: int) -> str:
        return self.header.get_cell(column) or f"column {column + 1}"

    def list_other_columns(self) -> list[int]:
        """List the columns besides the images', except unnamed ones such as pandas' index."""
        width = len(self.header.cells) or max(len(row.cells) for row in self.rows)
        return [
            column
            for column in range(width)
            if column != self.image_column
            and (self.header.get_cell(column) or not self.header.cells)
        ]


def parse_table(table: Path, lookup: Lookup) -> ParsedTable | None:
    """Parse a CSV file. Every row below its header is returned, or an error is raised.

    Args:
        table: The file, in UTF-8, UTF-16 or UTF-32.
        lookup: Resolves a cell to image files.

    Returns:
        The parsed table, or None if no cell names an image.

    Raises:
        DatasetError: If the quoting is invalid, or the delimiter or the image column is ambiguous.
    """
    text = read_text(table)
    lines = io.StringIO(text, newline=None).readlines()
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def names_image(cell: str) -> bool:
        return has_image_suffix(cell) or bool(lookup(cell))

    delimiter = _find_delimiter(lines, names_image)
    if delimiter is None:
        return None
    rows = list(_parse_rows(lines, delimiter))
    for row in rows:
        for cell in row.cells:
            if "\n" in cell:
                _check_multiline_cell(row, cell, delimiter, names_image)
    header, rows = _split_header(rows, names_image)
    column = _find_image_column(header, rows, lookup)
    if column is None:
        return None
    if header.get_cell(column).isdecimal():  # It is a data row whose image is missing.
        return ParsedTable(Row(0, []), [header, *rows], column)
    return ParsedTable(header, rows, column)


def read_text(table: Path) -> str:
    """Decode a Unicode file. Invalid bytes become U+FFFD, since their column may be unused."""
    if table.stat().st_size > _MAX_BYTES:
        raise DatasetError(f"it is larger than {_MAX_BYTES // 2**20} MiB")
    content = table.read_bytes()
    return content.decode(json.detect_encoding(content), "replace")


def _parse_line(line: str, delimiter: str) -> list[str]:
    """Split one line in isolation, so that an unbalanced quote affects no other line."""
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip().strip('"\0') for cell in cells]


def _find_delimiter(lines: list[str], names_image: Callable[[str], bool]) -> str | None:
    """Return the delimiter that a `sep=` line declares, or that separates the most image names."""
    declared = re.match(r'"?sep=(.)', lines[0]) if lines else None
    if declared:
        return declared[1]

    def count_images(delimiter: str) -> int:
        rows = (_parse_line(line, delimiter) for line in lines if delimiter in line)
        return len({cell for row in rows if len(row) > 1 for cell in row if names_image(cell)})

    counts = {delimiter: count_images(delimiter) for delimiter in _DELIMITERS}
    if not any(counts.values()):
        is_one_column = any(names_image(line.strip().strip('"')) for line in lines)
        return "," if is_one_column else None
    best = [delimiter for delimiter, count in counts.items() if count == max(counts.values())]
    if len(best) > 1:
        raise DatasetError(
            f"ambiguous delimiter: candidates are {best}. Declare it in a first line such as sep=;"
        )
    return best[0]


def _parse_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            stripped = [cell.strip("\0").strip() for cell in cells]
            if any(stripped):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DatasetError(
            f"line {line} has an unbalanced quote ({error}). {_QUOTE_ADVICE}"
        ) from None


def _check_multiline_cell(
    row: Row, cell: str, delimiter: str, names_image: Callable[[str], bool]
) -> None:
    """Raise if two stray quotes have made one valid cell of several rows."""
    for line in cell.split("\n"):
        if delimiter in line and any(map(names_image, _parse_line(line, delimiter))):
            raise DatasetError(
                f"a quoted cell on line {row.line} encloses the row {line[:80]!r}. {_QUOTE_ADVICE}"
            )


def _split_header(rows: list[Row], names_image: Callable[[str], bool]) -> tuple[Row, list[Row]]:
    """Return the header and the data rows. Title rows and duplicate headers are dropped."""

    def has_known_key(row: Row) -> bool:
        keys = {row.get_key(column) for column in range(len(row.cells))}
        return bool(keys & LABEL_HEADERS) and bool(keys & {"id", *_IMAGE_WORDS})

    def is_data(row: Row) -> bool:
        return any(map(names_image, row.cells)) and not has_known_key(row)

    start = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    values = {cell for row in rows[start:] if is_data(row) for cell in row.cells if cell}
    # A row that shares a value with the data is data whose image is missing.
    titles = list(takewhile(lambda row: values.isdisjoint(row.cells), rows[:start]))
    candidates = [row for row in titles if sum(map(bool, row.cells)) > 1]
    label_headers = [
        row
        for row in rows[:start]
        if any(row.get_key(column) in LABEL_HEADERS for column in range(len(row.cells)))
    ]
    headers = [
        row for row in label_headers if has_known_key(row) or row in candidates
    ] or candidates
    if not headers:
        return Row(0, []), rows[len(titles) :]
    header = headers[0]
    return header, [row for row in rows if row.line > header.line and row.cells != header.cells]


def _find_image_column(header: Row, rows: list[Row], lookup: Lookup) -> int | None:
    width = max((len(row.cells) for row in rows), default=0)
    values = [{row.get_cell(column) for row in rows} for column in range(width)]
    label_columns = [column for column in range(width) if header.get_key(column) in LABEL_HEADERS]

    def get_evidence(column: int) -> tuple[bool, ...]:
        """Return evidence, strongest first. Integers can match files such as 7.png by chance."""
        matches = list(filter(lookup, values[column]))
        return (
            bool(matches) and header.get_key(column) == "file",
            not all(map(str.isdecimal, matches)),
            bool(matches),
            not _IMAGE_WORDS.isdisjoint(tokenize_name(header.get_cell(column))),
            bool(header.get_cell(column)),
        )

    evidence = {
        column: get_evidence(column)
        for column in range(width)
        if column not in label_columns
        and any(has_image_suffix(cell) or lookup(cell) for cell in values[column])
    }
    if not evidence:
        return None
    columns = [column for column in evidence if evidence[column] == max(evidence.values())]
    first = max(columns, key=lambda column: len(values[column]))
    if not label_columns or header.get_key(first) == "id":
        # A column with fewer distinct values holds the labels, or attributes of the id.
        columns = [column for column in columns if len(values[column]) == len(values[first])]
    for column in set(columns) - {first}:
        if any(lookup(row.get_cell(first)) != lookup(row.get_cell(column)) for row in rows):
            raise DatasetError(
                f"ambiguous image column: columns {first + 1} and {column + 1} both name images. "
                "Rename one to 'file'"
            )
    return first
