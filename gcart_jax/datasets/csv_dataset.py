"""The reader of datasets whose labels are in a CSV file beside the images."""

import functools
import logging
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from gcart_jax.datasets import image_folder
from gcart_jax.datasets.csv_columns import (
    find_label_header,
    find_split_column,
    parse_integers,
    read_labels,
)
from gcart_jax.datasets.csv_parser import ParsedTable, Row, parse_table, read_text
from gcart_jax.datasets.discovery import TABLE_SUFFIXES, is_table
from gcart_jax.datasets.image_index import ImageIndex, normalize_name, split_path
from gcart_jax.datasets.label_source import is_named_labels, normalize_label, table_holds_labels
from gcart_jax.datasets.labels import MULTI_LABEL_MESSAGE, check_single_label, encode_labels
from gcart_jax.datasets.split import EncodedSplit
from gcart_jax.datasets.split_names import SPLIT_ALIASES, parse_splits, tokenize_name
from gcart_jax.errors import DatasetError, GcartError, format_list, wrap_errors
from gcart_jax.image_io.listing import is_image, list_entries, list_subdirectories

_log = logging.getLogger(__name__)

_UNSUPPORTED_SUFFIXES = (".json", ".jsonl", ".txt")
_PREVIEW_LENGTH = 10_000
_PREDICTION_WORDS = {"submission", "submissions", "prediction", "predictions"}


def find_split(source: Path, split: str, log_coverage: bool = False) -> EncodedSplit | None:
    """Find a split in its dedicated table, or else in a table that covers several splits.

    Args:
        source: A table, or a directory that holds tables and images.
        split: "train", "validation" or "test".
        logs_coverage: Whether to log the number of images that have no row.

    Returns:
        The split, or None if no table labels it.

    Raises:
        DatasetError: If a row is invalid, or it is ambiguous what holds the labels.
    """
    if not (is_table(source) or source.is_dir()):
        return None
    reader = _SplitReader(source, split)
    for tables in (reader.split_tables, reader.other_tables):
        results = {}
        for table in tables:
            with wrap_errors(table.name, OSError, GcartError):
                encoded = reader.read_table(table)
            if encoded:
                results[table] = encoded
        if len(results) > 1:
            names = format_list(list(map(str, results)))
            raise DatasetError(f"{names} all have labels. Pass one of them as --data.source")
        for table, encoded in results.items():
            if log_coverage:
                reader.log_unlabeled_images(table, encoded)
            return encoded
    reader.check_nested_tables()
    reader.check_unsupported_tables()
    return None


def check_no_table(root: Path, split: str, shard: Path) -> None:
    """Raise `DatasetError` if a table labels the split that the Parquet file `shard` holds."""
    encoded = None
    with suppress(GcartError):  # A table that labels no images is not an alternative.
        encoded = find_split(root, split)
    if encoded:
        raise DatasetError(
            f"both {shard.name} and {encoded.files[0].name} have labels. Pass the latter as "
            "--data.source, or move it out of the dataset"
        )


class _SplitReader:
    """The tables, directories and images from which one split of `source` can come."""

    def __init__(self, source: Path, split: str) -> None:
        self.root = source if source.is_dir() else source.parent
        self.split = split
        self.split_directories = image_folder.find_split_directories(self.root)
        self.selected_directories = self.split_directories.get(split, [])
        self.class_directories: list[Path] = []
        tables = [source]
        inner_tables = []
        if source.is_dir():
            tables = _list_tables([source, image_folder.unwrap_directory(source)])
            inner = list(map(image_folder.unwrap_duplicate, self.selected_directories))
            inner_tables = _list_tables([*self.selected_directories, *inner])
            parent = image_folder.find_class_root(source, split) if len(inner) < 2 else None
            directories = list_subdirectories(parent) if parent else []
            if len(directories) > 1:
                self.class_directories = directories
        self.split_tables = [table for table in tables if _get_table_split(table) == split]
        self.other_tables = [table for table in tables if table not in self.split_tables]
        self.split_tables += inner_tables

    @functools.cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.root)

    def read_table(self, table: Path) -> EncodedSplit | None:
        """Read this split's rows. Return None if `table` has none or is not a label table."""
        is_split_table = table in self.split_tables
        try:
            parsed = parse_table(table, self.index.lookup)
            rows = self._select_rows(parsed, table) if parsed else []
        except GcartError:
            if _get_table_split(table) and not is_split_table:
                return None  # The error is raised for the table's own split.
            raise
        if parsed is None or not (find_label_header(parsed) is not None or self._has_match(parsed)):
            is_expected = is_split_table or (is_named_labels(table) and self.class_directories)
            if is_expected and not self._lists_classes(table):
                raise DatasetError(
                    "none of its columns names images in the directories beside it. Correct it, "
                    "or move it out of the dataset"
                )
            return None
        if not rows:
            return None
        parsed = parsed._replace(rows=rows)
        if self.class_directories and not self._holds_labels(parsed, table):
            return None
        label_rows = self._resolve_rows(parsed, table)
        files = sorted(label_rows)  # So that the order of the rows changes nothing.
        values = parse_integers([label_rows[file][0] for file in files])
        labels, classes = encode_labels(
            values, lambda index: f"line {label_rows[files[index]][1].line}"
        )
        check_single_label(classes)
        encoded = image_folder.build_encoded_split(self.root, self.split, files, labels, classes)
        return encoded._replace(files=[table, *files])

    def log_unlabeled_images(self, table: Path, encoded: EncodedSplit) -> None:
        """Count the images in this split's directories, or else the dataset, that have no row."""
        files = set(filter(self._is_in_split, self.index.files)) - set(encoded.files)
        if not self.selected_directories:
            files = {file for file in files if not self._get_split(file)}
        for other in (*self.split_tables, *self.other_tables) if files else ():
            with suppress(OSError, GcartError):  # Other splits may share the directory.
                parsed = parse_table(other, self.index.lookup)
                if parsed and (_get_table_split(other) or other == table):
                    cells = parsed.get_column(parsed.image_column)
                    files -= {file for cell in cells for file in self._find_files(cell)}
        if files:
            _log.warning(
                "Unlabeled images: %d, such as %s, have no row in %s and are not used.",
                len(files),
                min(files).relative_to(self.root),
                table.name,
            )

    def check_unsupported_tables(self) -> None:
        """Raise if the class directories would be used beside labels in JSON or plain text."""
        if not self.class_directories:
            return
        for directory in {self.root, self.class_directories[0].parent}:
            for path in list_entries(directory):
                if path.suffix.lower() not in _UNSUPPORTED_SUFFIXES or not path.is_file():
                    continue
                with path.open(encoding="utf-8", errors="replace") as file:
                    text = file.read(_PREVIEW_LENGTH)
                names = (word for word in re.findall(r"[^\s\"',]+", text) if is_image(Path(word)))
                if (is_named_labels(path) or '"label"' in text) and any(
                    map(self._find_files, names)
                ):
                    raise DatasetError(
                        f"{path.name} labels its images, but only CSV and Parquet labels are read. "
                        "Convert it, or move it out to use the directories as classes"
                    )

    def check_nested_tables(self) -> None:
        """Raise if a table inside a class directory gives its images several labels."""
        for table in _list_tables(self.class_directories):
            with wrap_errors(str(table), OSError, GcartError):
                parsed = parse_table(table, ImageIndex(table.parent).lookup)
                column = find_label_header(parsed) if parsed else None
                if parsed and column is not None and len(set(parsed.get_column(column))) > 1:
                    raise DatasetError(
                        "it has several labels, but its directory would be one class. Merge such "
                        f"tables into one in {table.parent.parent}"
                    )

    def _lists_classes(self, table: Path) -> bool:
        """Return whether any cell of a table that names no image names a class directory."""
        cells = set(map(str.strip, re.split(r'[,;|"\t\r\n]', read_text(table))))
        names = {normalize_label(directory.name) for directory in self.class_directories}
        return not names.isdisjoint(map(normalize_label, cells))

    def _has_match(self, parsed: ParsedTable) -> bool:
        return any(map(self.index.lookup, parsed.get_column(parsed.image_column)))

    def _get_split(self, file: Path) -> tuple[str, Path] | None:
        """Return the split whose directory holds `file`, and that directory."""
        for split, directories in self.split_directories.items():
            for directory in directories:
                if file.parts[: len(directory.parts)] == directory.parts:
                    return split, directory
        return None

    def _is_in_split(self, file: Path) -> bool:
        location = self._get_split(file)
        return not self.selected_directories or (location is not None and location[0] == self.split)

    def _find_files(self, cell: str) -> list[Path]:
        """Resolve a cell. A file in another split's directory matches only if `cell` names that."""
        files = self.index.lookup(cell)

        def is_eligible(file: Path) -> bool:
            location = self._get_split(file)
            return not location or normalize_name(location[1].name) in split_path(cell)[:-1]

        return list(filter(self._is_in_split, files)) or list(filter(is_eligible, files))

    def _select_rows(self, parsed: ParsedTable, table: Path) -> list[Row]:
        """Return this split's rows: by a split column, the table's name, or each image's path."""
        column = find_split_column(parsed)
        if column is not None:
            for row in parsed.rows:
                name = row.get_cell(column)
                if name.lower() not in SPLIT_ALIASES:
                    raise DatasetError(
                        f"line {row.line} has the unknown split {name!r}. Use train, validation "
                        "or test"
                    )
            return [
                row for row in parsed.rows if SPLIT_ALIASES[row.cells[column].lower()] == self.split
            ]
        if table in self.split_tables or _get_table_split(table):
            return parsed.rows if table in self.split_tables else []
        if not self.split_directories:
            return parsed.rows if self.split == "train" else []

        def is_of_other_split(row: Row) -> bool:
            locations = list(map(self._get_split, self._lookup_row(parsed, row)))
            return bool(locations) and all(
                location and location[0] != self.split for location in locations
            )

        # A row that belongs to no split, or to several, is kept, so that `_resolve_rows` names it.
        rows = parsed.rows if self.selected_directories else []
        return [row for row in rows if not is_of_other_split(row)]

    def _lookup_row(self, parsed: ParsedTable, row: Row) -> list[Path]:
        return self.index.lookup(row.get_cell(parsed.image_column))

    def _holds_labels(self, parsed: ParsedTable, table: Path) -> bool:
        """Return whether the table holds the labels, and not `class_directories`."""
        depth = len(self.class_directories[0].parts)
        directories = {
            file: file.parts[depth - 1]
            for file in filter(self._is_in_split, self.index.files)
            if len(file.parts) > depth
        }
        rows = {
            file: row
            for row in parsed.rows
            for file in self._find_files(row.get_cell(parsed.image_column))
            if file in directories
        }
        defines_split = not self.split_directories and (
            table.stem.lower() in SPLIT_ALIASES or find_split_column(parsed) is not None
        )
        return table_holds_labels(table, parsed, rows, directories, defines_split)

    def _resolve_rows(self, parsed: ParsedTable, table: Path) -> dict[Path, tuple[str, Row]]:
        """Return each image's label and row. Every row must name exactly one image."""
        is_split_by_path = bool(self.split_directories) and (
            table not in self.split_tables and find_split_column(parsed) is None
        )
        label_rows: dict[Path, tuple[str, Row]] = {}
        spellings: dict[str, tuple[str, Row]] = {}
        errors = []
        for label, row in zip(read_labels(parsed), parsed.rows, strict=True):
            name = row.get_cell(parsed.image_column)
            if "\ufffd" in name + label:
                raise DatasetError(f"line {row.line} is not Unicode text. Save it as CSV UTF-8")
            files = self.index.lookup(name) if is_split_by_path else self._find_files(name)
            if len(files) != 1:
                count = f"{len(files)} images, so add its directory" if files else "no image"
                errors.append(f"line {row.line}: {name!r} names {count}")
            elif is_split_by_path and not self._is_in_split(files[0]):
                errors.append(f"line {row.line}: {name!r} is in no split's directory")
            else:
                earlier_label, earlier_row = label_rows.setdefault(files[0], (label, row))
                if earlier_label != label:
                    errors.append(
                        f"lines {earlier_row.line} and {row.line} give {name} different labels, "
                        f"but {MULTI_LABEL_MESSAGE}"
                    )
            spelling, first_row = spellings.setdefault(normalize_label(label), (label, row))
            is_letter = len(label) == 1 and label.isalpha()  # As in a dataset of characters.
            if not is_letter and _normalize_nfc(spelling) != _normalize_nfc(label):
                errors.append(
                    f"line {first_row.line} has {spelling!r}, but line {row.line} has {label!r}"
                )
        if errors:
            raise DatasetError(format_list(errors, "; "))
        return label_rows


def _list_tables(directories: list[Path]) -> list[Path]:
    return [
        path
        for directory in dict.fromkeys(directories)
        if directory.is_dir()
        for path in list_entries(directory, TABLE_SUFFIXES)
        if path.is_file() and _PREDICTION_WORDS.isdisjoint(tokenize_name(path.stem))
    ]


def _get_table_split(table: Path) -> str | None:
    splits = parse_splits(table.stem)
    return splits.pop() if len(splits) == 1 else None


def _normalize_nfc(label: str) -> str:
    return unicodedata.normalize("NFC", label)
