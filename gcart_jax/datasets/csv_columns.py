"""Finding the columns of a table that hold its labels and its splits."""

import re
from collections.abc import Sequence
from decimal import Decimal

from gcart_jax.datasets.csv_parser import CLASS_HEADERS, LABEL_HEADERS, ParsedTable
from gcart_jax.datasets.labels import MULTI_LABEL_MESSAGE
from gcart_jax.datasets.split import UnlabeledSplitError
from gcart_jax.datasets.split_names import SPLIT_ALIASES, tokenize_name
from gcart_jax.errors import DatasetError

_SPLIT_HEADERS = {"set", "subset", "usage"}
# A header with one of these words describes the file, and not its class.
_METADATA_WORDS = {"width", "height", "channels", "bytes", "format", "license", "date", "url"}
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_INTEGER = re.compile(r"[-+]?(0|(?!0)\d+)([.,]0{1,2}|([.,]\d+)?[eE]\+?\d{1,2})?")
# R writes NA for a missing value, and a spreadsheet writes error values such as #REF!.
_MISSING_VALUE = re.compile(r"NA|#[A-Z/0]+[!?]")


def find_split_column(parsed: ParsedTable) -> int | None:
    """Return the column that is named `split` or whose values name splits, or None."""
    columns = parsed.list_other_columns()

    def names_splits(column: int) -> bool:
        splits = {SPLIT_ALIASES.get(cell.lower()) for cell in parsed.get_column(column)} - {None}
        key = parsed.header.get_key(column)
        # One value is no evidence, since a class may be called train.
        return key not in LABEL_HEADERS and len(splits) > (0 if key in _SPLIT_HEADERS else 1)

    named = [column for column in columns if parsed.header.get_key(column) == "split"]
    return _get_only(parsed, named or list(filter(names_splits, columns)), "split")


def find_label_header(parsed: ParsedTable) -> int | None:
    """Return the column whose header states that it holds the labels, or None."""
    keys = {column: parsed.header.get_key(column) for column in parsed.list_other_columns()}
    columns = [column for column, key in keys.items() if key == "label"]
    columns = columns or [column for column, key in keys.items() if key in LABEL_HEADERS]
    if len({keys[column] for column in columns}) == len(columns) > 1:
        first, *others = (parsed.get_column(column) for column in columns)
        if all(is_same_partition(first, other) for other in others):  # As class_id and class_name.
            preference = ["labels", "class", "classname", "category", "target", "classid"]
            return min(columns, key=lambda column: preference.index(keys[column]))
    return _get_only(parsed, columns, "label")


def list_label_candidates(parsed: ParsedTable) -> list[int]:
    """List the columns that could hold labels although no header states it."""
    candidates = []
    for column in _list_value_columns(parsed):
        values = set(parsed.get_column(column))
        is_metadata = not _METADATA_WORDS.isdisjoint(tokenize_name(parsed.header.get_cell(column)))
        is_categorical = 1 < len(values) < len(parsed.rows) and not any(map(_is_fraction, values))
        if is_categorical and not is_metadata:
            candidates.append(column)
    return candidates


def read_labels(parsed: ParsedTable) -> list[str]:
    """Read each row's label: from the label column, the only other column, or one-hot columns.

    Args:
        sheet: A table with at least one row.

    Returns:
        One label for each row. A missing label is the empty string.

    Raises:
        UnlabeledSplitError: If no column could hold labels.
        DatasetError: If the column is ambiguous, holds measurements, or is multi-hot.
    """
    for row in parsed.rows if parsed.header.cells else ():
        if any(row.cells[len(parsed.header.cells) :]):
            raise DatasetError(
                f"line {row.line} has more cells than the header. Quote cells that contain the "
                "delimiter"
            )
    column = find_label_header(parsed)
    if column is None:
        columns = _list_value_columns(parsed)
        values = {cell for column in columns for cell in parsed.get_column(column)}
        if len(columns) > 1 and values <= {"0", "1", "0.0", "1.0"}:
            return _read_one_hot(parsed, columns)
        column = _get_only(parsed, columns, "label")
        if column is None:
            raise UnlabeledSplitError("it has no column of labels")
    cells = parsed.get_column(column)
    fraction = next(filter(_is_fraction, dict.fromkeys(cells)), None)
    if fraction and parsed.header.get_key(column) not in CLASS_HEADERS:
        raise DatasetError(
            f"{parsed.get_column_name(column)} holds measurements or multi-label values, such as "
            f"{fraction}. If each value is one class, rename the column to 'class'"
        )
    return ["" if _MISSING_VALUE.fullmatch(cell) else cell for cell in cells]


def parse_integers(cells: list[str]) -> list[str] | list[int]:
    """Return integers if every cell is one, also as 3.0, 3,00 or 3E+00. 007 stays a string."""
    if not all(map(_INTEGER.fullmatch, set(cells))):
        return cells
    numbers = [Decimal(cell.replace(",", ".")) for cell in cells]
    return list(map(int, numbers)) if all(number == int(number) for number in numbers) else cells


def is_same_partition(first: Sequence[str], second: Sequence[str]) -> bool:
    """Return whether two labelings of the same rows differ only in the names of the classes."""
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def _is_fraction(cell: str) -> bool:
    return bool(_FRACTION.fullmatch(cell)) and parse_integers([cell]) == [cell]


def _list_value_columns(parsed: ParsedTable) -> list[int]:
    split_column = find_split_column(parsed)
    columns = (column for column in parsed.list_other_columns() if column != split_column)
    return [column for column in columns if any(parsed.get_column(column))]


def _read_one_hot(parsed: ParsedTable, columns: list[int]) -> list[str]:
    labels = []
    for row in parsed.rows:
        names = [
            parsed.get_column_name(column) for column in columns if "1" in row.get_cell(column)
        ]
        if len(names) > 1:
            raise DatasetError(f"line {row.line} has the labels {names}, but {MULTI_LABEL_MESSAGE}")
        labels.append(names[0] if names else "")
    return labels


def _get_only(parsed: ParsedTable, columns: list[int], header: str) -> int | None:
    if len(columns) > 1:
        raise DatasetError(
            f"ambiguous {header} column: candidates are "
            f"{list(map(parsed.get_column_name, columns))}. Name exactly one '{header}'"
        )
    return columns[0] if columns else None
