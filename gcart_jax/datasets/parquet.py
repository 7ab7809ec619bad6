"""The reader of Hugging Face Parquet: an image column, a label column, the split in the name."""

import json
import os
import re
import threading
import weakref
from array import array
from bisect import bisect_right
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gcart_jax.datasets.decoding import Decoder
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.split import EncodedSplit, Split, UnlabeledSplitError
from gcart_jax.datasets.split_names import parse_splits
from gcart_jax.errors import DatasetError, GcartError, format_list, wrap_errors
from gcart_jax.runtime.files import get_cache_directory, is_hidden

# The groups are in order of precedence. The names in one group have equal precedence.
_IMAGE_COLUMNS = (("image", "img"), ("image_path",), ("path",), ("file_name",))
_LABEL_COLUMNS = (("label",), ("labels", "fine_label"))
_ROWS_PER_BATCH = 64
_MAX_SPOOL_MEMORY = 2**26


def find_split(root: Path, split: str) -> EncodedSplit | None:
    # The hub keeps shards in a subdirectory: data/, or the name of a configuration.
    paths = sorted([*root.glob("*.parquet"), *root.glob("*/*.parquet")])
    paths = [path for path in paths if not any(map(is_hidden, path.relative_to(root).parts))]
    shards = [path for path in paths if _get_split(path.relative_to(root)) == split]
    if not shards:
        return None
    if shards[0].parent != shards[-1].parent:
        raise DatasetError(f"{shards[0].parent} and {shards[-1].parent} both contain it; pass one")
    total_match = re.search(r"-of-(\d+)", shards[0].name)
    if total_match and int(total_match[1]) != len(shards):
        expected = int(total_match[1])
        raise DatasetError(f"{shards[0].name} is one of {expected} shards, found {len(shards)}")
    linked = [file for shard in shards for file in _list_linked_files(root, shard)]
    return EncodedSplit([*shards, *linked], partial(open_shards, split, shards, root=root))


def open_shards(split: str, shards: list[Path], decode: Decoder, root: Path | None = None) -> Split:
    """Open shards as a lazy split. Parquet has no random access, so the images are spooled."""
    images = _Spool()
    first_rows = []
    class_lists = set()
    labels: list[Any] = []
    for shard in shards:
        first_rows.append(len(labels))
        with wrap_errors(shard.name, OSError, pa.ArrowException, GcartError):
            class_lists.add(_read_shard(root or shard.parent, shard, images, labels))
    if len(class_lists) > 1:
        raise DatasetError("its shards list different classes")

    def get_name(row: int) -> str:
        shard = bisect_right(first_rows, row) - 1
        return f"row {row - first_rows[shard]} of {shards[shard].name}"

    classes = class_lists.pop()
    if classes and None not in labels and -1 not in labels:
        indices = np.array(labels)
    else:
        from gcart_jax.datasets.labels import encode_column

        indices, classes = encode_column(labels, classes, get_name)
    pixels = LazyPixels.from_decoder(
        len(images), lambda row: decode(get_name(row), images[row]), get_name
    )
    return Split(split, pixels, indices, classes)


def _get_split(path: Path) -> str | None:
    """Return the split in the file's name or, if that has none, in its directory's name."""
    splits = parse_splits(path.name) or parse_splits(path.parent.name)
    if len(splits) > 1:
        raise DatasetError(f"{path} could be {' or '.join(sorted(splits))}; name it after one")
    return splits.pop() if splits else None


def _read_shard(root: Path, shard: Path, images: "_Spool", labels: list[Any]) -> tuple[str, ...]:
    """Append the shard's images and labels, and return the class names of an integer column."""
    file = pq.ParquetFile(
        shard, page_checksum_verification=True, buffer_size=2**20, pre_buffer=False
    )
    schema = file.schema_arrow
    first_row = len(images)
    missing = []
    image = _find_column(schema.names, _IMAGE_COLUMNS, DatasetError)
    label = _find_column(schema.names, _LABEL_COLUMNS, UnlabeledSplitError)
    if pa.types.is_nested(schema.field(label).type):
        raise DatasetError(f"its {label} column is nested, but multi-label data is unsupported")
    for batch in file.iter_batches(_ROWS_PER_BATCH, columns=[image, label], use_threads=False):
        labels += batch[label].to_pylist()
        for cell in batch[image].to_pylist():
            content = (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell
            linked = _find_file(root, shard, content) if isinstance(content, str) else None
            if linked:
                content = linked.read_bytes()
            if not isinstance(content, bytes):
                missing.append(f"row {len(images) - first_row} ({content!r:.100})")
            images.append(content if isinstance(content, bytes) else b"")
    if missing:
        raise DatasetError(
            f"these rows have no encoded bytes and name no file: {format_list(missing)}"
        )
    return _read_class_names(schema, label) if pa.types.is_integer(schema.field(label).type) else ()


def _list_linked_files(root: Path, shard: Path) -> list[Path]:
    """List the image files that the shard's rows name, which are part of the split's digest."""
    with wrap_errors(shard.name, OSError, pa.ArrowException, GcartError):
        file = pq.ParquetFile(shard)
        image = _find_column(file.schema_arrow.names, _IMAGE_COLUMNS, DatasetError)
        leaves = [
            leaf.path
            for leaf in file.schema
            if leaf.path in (image, f"{image}.path") and leaf.logical_type.type == "STRING"
        ]
        names = file.read(leaves, use_threads=False).flatten()[0].to_pylist() if leaves else []
    return list(filter(None, (_find_file(root, shard, name) for name in names if name)))


def _find_file(root: Path, shard: Path, name: str) -> Path | None:
    candidates = dict.fromkeys(directory / name for directory in (shard.parent, root))
    return next(filter(os.path.isfile, candidates), None)


def _find_column(
    columns: list[str], name_groups: tuple[tuple[str, ...], ...], error_type: type[DatasetError]
) -> str:
    for names in name_groups:
        matches = [column for column in columns if column in names]
        if len(matches) > 1:
            raise DatasetError(f"ambiguous column: candidates are {matches}. Rename or drop one")
        if matches:
            return matches[0]
    expected = " or ".join(name for names in name_groups for name in names)
    raise error_type(f"it has no {expected} column, only {', '.join(columns)}")


def _read_class_names(schema: pa.Schema, label: str) -> tuple[str, ...]:
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = metadata.get("info", {}).get("features", {}).get(label, {})
    return tuple(feature.get("names", ()))


class _Spool:
    """An append-only list of byte strings, which spills to a temporary file when it is large."""

    def __init__(self) -> None:
        with suppress(OSError):
            get_cache_directory().mkdir(parents=True, exist_ok=True)
        self._file = SpooledTemporaryFile(_MAX_SPOOL_MEMORY, dir=str(get_cache_directory()))  # noqa: SIM115
        self._offsets = array("q", [0])
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append(self, content: bytes) -> None:
        self._offsets.append(self._offsets[-1] + self._file.write(content))

    def __getitem__(self, index: int) -> bytes:
        with self._lock:
            self._file.seek(self._offsets[index])
            return self._file.read(self._offsets[index + 1] - self._offsets[index])
