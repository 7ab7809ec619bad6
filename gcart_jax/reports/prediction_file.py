"""The file of `eval --predictions`: one row for each image in each cell, as CSV or Parquet."""

import csv
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from gcart_jax.config.registry import FILE_SUITE
from gcart_jax.datasets.discovery import find_split
from gcart_jax.errors import ConfigError, OutputConflictError, wrap_errors
from gcart_jax.evaluation.accuracy import SplitPredictions
from gcart_jax.runs.results import Result
from gcart_jax.runtime.atomic_write import open_atomic
from gcart_jax.runtime.csv_writer import escape_formula

COLUMNS = ("image", "corruption", "severity", "label", "prediction", "confidence")
_ROWS_PER_CHUNK = 2**17
_Chunk = list[np.ndarray]
"""One array for each of `COLUMNS`."""


def check_predictions_path(path: Path, overwrite: bool) -> None:
    """Check the destination before any image is scored.

    Args:
        path: The value of `--predictions`. Its parent directory is created.
        overwrite: Whether an earlier predictions file may be replaced.

    Raises:
        GcartError: If the suffix is unknown, the directory is not writable, or `path` exists and
            may not be replaced.
    """
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ConfigError(f"--predictions must end in .csv or .parquet, got {path}.")
    if path.exists() and not (path.is_file() and not path.stat().st_size):
        if _read_column_names(path) != COLUMNS:
            raise OutputConflictError(
                f"{path} exists and is not a predictions file. Choose another --predictions."
            )
        if not overwrite:
            raise OutputConflictError(f"{path} holds predictions. Add --overwrite to replace it.")
    with wrap_errors(f"Cannot write {path}", OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise PermissionError("its directory is not writable")


def write_predictions(path: Path, result: Result, predictions: Sequence[SplitPredictions]) -> None:
    """Write the predictions of one evaluation atomically, ordered by cell and then by image.

    Args:
        path: A .csv or .parquet file.
        result: The evaluation's result, which names the source.
        predictions: What the evaluation passed to `on_predictions`.

    Raises:
        GcartError: If the file cannot be written.
    """
    is_csv = path.suffix.lower() == ".csv"
    get_file_name = _find_file_names(result)

    def encode_texts(texts: Sequence[str]) -> np.ndarray:
        texts = [text.encode(errors="replace").decode() for text in texts]
        return np.array([escape_formula(text) if is_csv else text for text in texts], object)

    def iterate_chunks() -> Iterator[_Chunk]:
        for split, cells, outputs, confidences in predictions:
            classes = encode_texts(split.classes)
            corruptions = encode_texts([name for name, _ in cells])
            severities = np.array([severity for _, severity in cells])
            images = split.source_rows
            if get_file_name:
                images = encode_texts([get_file_name(row) for row in images.tolist()])
            for start in range(0, outputs.size, _ROWS_PER_CHUNK):
                rows = np.arange(start, min(start + _ROWS_PER_CHUNK, outputs.size))
                cell, image = np.divmod(rows, len(split))
                yield [
                    images[image],
                    corruptions[cell],
                    severities[cell],
                    classes[split.labels[image]],
                    classes[outputs[cell, image]],
                    confidences[cell, image],
                ]

    with open_atomic(path) as file:
        (_write_csv if is_csv else _write_parquet)(file, iterate_chunks())


def _find_file_names(result: Result) -> Callable[[int], str] | None:
    """Return the map from a row of the source's split to its file, if each image has a file."""
    root, split = Path(result["data"]["source"]), result["data"]["split"]
    if result["suite"] == FILE_SUITE or not root.is_absolute():
        return None
    encoded = find_split(root, split if split in ("test", "validation") else "train")
    return encoded.get_file_name if encoded else None


def _write_csv(file: IO[bytes], chunks: Iterator[_Chunk]) -> None:
    file.write(f"{','.join(COLUMNS)}\n".encode())
    for *columns, confidences in chunks:
        text = io.StringIO()
        columns.append(confidences.astype(float).round(6))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        csv.writer(text, lineterminator="\n").writerows(rows)
        file.write(text.getvalue().encode())


def _write_parquet(file: IO[bytes], chunks: Iterator[_Chunk]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first_table = pa.table(next(chunks), COLUMNS)
    with pq.ParquetWriter(file, first_table.schema) as writer:
        writer.write_table(first_table)
        for chunk in chunks:
            writer.write_table(pa.table(chunk, COLUMNS))


def _read_column_names(path: Path) -> tuple[str, ...]:
    """Return the header of an existing file, or () if it is unreadable."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        if path.suffix.lower() == ".csv":
            return tuple(file.readline(1000).decode().strip().split(","))
        import pyarrow.parquet as pq

        return tuple(pq.read_schema(file).names)
    return ()
