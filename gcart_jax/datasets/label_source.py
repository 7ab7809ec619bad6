"""Deciding whether a dataset's labels are in a table or in the class directories beside it."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from gcart_jax.datasets.csv_columns import (
    find_label_header,
    find_split_column,
    is_same_partition,
    list_label_candidates,
)
from gcart_jax.datasets.csv_parser import ParsedTable, Row
from gcart_jax.datasets.split_names import tokenize_name
from gcart_jax.errors import DatasetError

_SHARD_NAME = re.compile(r"(.* )?(part|batch|shard|chunk|images) (\d+|[a-z])")


def table_holds_labels(
    table: Path,
    parsed: ParsedTable,
    rows: Mapping[Path, Row],
    directories: Mapping[Path, str],
    defines_split: bool,
) -> bool:
    """Return True if the table holds the labels, and False if the directory names do.

    Args:
        table: The table's path.
        sheet: Its rows for one split.
        rows: The row of each image that has one.
        directories: The name of each image's directory, for all images.
        defines_split: Whether the images without a row may belong to other splits.

    Raises:
        DatasetError: If either could hold the labels.
    """
    names = set(map(normalize_label, directories.values()))
    directory_labels = [normalize_label(directories[file]) for file in rows]
    is_complete = len(rows) == len(directories)
    is_subset_split = defines_split and not is_complete

    def get_labels(column: int) -> list[str]:
        return [normalize_label(row.get_cell(column)) for row in rows.values()]

    column = find_label_header(parsed)
    if column is None:
        if defines_split and find_split_column(parsed) is not None:
            return True
        are_shards = all(_SHARD_NAME.fullmatch(" ".join(tokenize_name(name))) for name in names)
        candidates = list_label_candidates(parsed)
        if not candidates:
            return are_shards and is_named_labels(table)
        if are_shards:
            return True
        if len(candidates) == 1 and is_named_labels(table):
            (column,) = candidates
        elif any(is_same_partition(get_labels(index), directory_labels) for index in candidates):
            return is_subset_split
        else:
            column_names = list(map(parsed.get_column_name, candidates))
            raise DatasetError(
                f"ambiguous labels: they could be in {column_names}"
                " or be the directory names. To use a column, rename it to 'label'. To use the "
                "directories, move the table out of the dataset"
            )
    if is_subset_split or find_split_column(parsed) is not None:
        return True
    values = set(map(normalize_label, parsed.get_column(column)))
    are_ids = all(map(str.isdecimal, parsed.get_column(parsed.image_column)))
    if are_ids and len(parsed.rows) == len(values) <= len(names):
        return False  # It lists the classes, whose indices match files such as 0.png by chance.
    if not values <= names:
        are_class_indices = is_complete and all(map(str.isdecimal, values))
        return not (are_class_indices and is_same_partition(get_labels(column), directory_labels))
    if get_labels(column) == directory_labels:
        return False
    if not is_complete:
        raise DatasetError(
            f"ambiguous labels: it lists {len(rows):,} of {len(directories):,} images and "
            "contradicts their class directories. To use the table, pass it as --data.source. To "
            "use the directories, move it out of the dataset"
        )
    return True


def is_named_labels(table: Path) -> bool:
    return not {"label", "labels"}.isdisjoint(tokenize_name(table.stem))


def normalize_label(label: str) -> str:
    """Remove differences of case, width, white space, leading zeros and a final period."""
    label = unicodedata.normalize("NFKC", label).lower().removesuffix(".")
    if label.isdecimal():
        return label.lstrip("0") or "0"
    return " ".join(label.split())
