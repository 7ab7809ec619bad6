"""CSV text in which no cell is evaluated by a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence


def escape_formula(value: object) -> object:
    """Prefix a quote to text that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value


def render_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Return a header of all the rows' keys, and then the rows, without a final newline."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[escape_formula(row.get(column)) for column in columns] for row in rows]
    return "\n".join([_render_row(columns), *map(_render_row, cells)])


def _render_row(cells: Sequence[object]) -> str:
    # With this terminator, a cell is quoted if it has either character, each of which ends a row.
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(cells)
    return text.getvalue().removesuffix("\r\n")
