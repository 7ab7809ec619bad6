"""The reader of a prepared TFDS dataset, in any of its file formats and without TensorFlow."""

import json
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gcart_jax.datasets.decoding import Decoder
from gcart_jax.datasets.labels import encode_column
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.loading import SplitNotFoundError
from gcart_jax.datasets.split import EncodedSplit, Split
from gcart_jax.datasets.split_names import parse_splits
from gcart_jax.datasets.tfds_catalog import wrap_tfds_errors
from gcart_jax.errors import DatasetError, format_list, wrap_errors

_INFO_FILE = "dataset_info.json"
_FEATURES_FILE = "features.json"
_TFRECORD_HEADER = struct.Struct("<QI")  # The record's length, and that length's checksum.
_TFRECORD_FOOTER_BYTES = 4


def find_split(root: Path, split: str) -> EncodedSplit | None:
    """Locate a split's files without importing TFDS, which a cached split does not need.

    Args:
        root: The directory of one version of a dataset, or its parent.
        split: "train", "validation" or "test".

    Returns:
        The split, or None if `root` is not a TFDS dataset.

    Raises:
        DatasetError: If the split is missing, or several versions or splits qualify.
    """
    versions = [
        directory
        for directory in (root, *sorted(root.iterdir()))
        if (directory / _INFO_FILE).is_file() and (directory / _FEATURES_FILE).is_file()
        if directory == root or not directory.name.startswith((".", "incomplete."))
    ]
    if not versions:
        return None
    if len(versions) > 1:
        raise DatasetError(f"{versions[0]} and {versions[1]} are both TFDS datasets; pass one")
    directory = versions[0]
    with wrap_errors(_INFO_FILE, ValueError, KeyError, TypeError):
        info = json.loads((directory / _INFO_FILE).read_bytes())
        names = [entry["name"] for entry in info["splits"]]
    matches = [split] if split in names else [n for n in names if parse_splits(n) == {split}]
    if not matches:
        raise SplitNotFoundError(f"its splits are {format_list(names)}")
    if len(matches) > 1:
        raise DatasetError(f"ambiguous split: candidates are {matches}")
    files = [
        path
        for path in sorted(directory.iterdir())
        if path.suffix in (".json", ".txt") or f"-{matches[0]}." in path.name
    ]
    return EncodedSplit(files, partial(_open_split, directory, matches[0], split))


def select_features(info: Any) -> tuple[str, str]:
    """Select the image and the label of a dataset.

    Args:
        info: Its `tfds.core.DatasetInfo`.

    Returns:
        Two feature names. Each is the only one of its type, one of `supervised_keys`, or else
        "image" or "label".

    Raises:
        DatasetError: If there is no such feature, or the images are not 8-bit or 16-bit.
    """
    import tensorflow_datasets as tfds

    features = info.features

    def select_feature(feature_type: type, default_name: str) -> str:
        names = [name for name in features.keys() if isinstance(features[name], feature_type)]  # noqa: SIM118
        supervised = [name for name in names if name in (info.supervised_keys or ())]
        for candidates in (names, supervised, [name for name in names if name == default_name]):
            if len(candidates) == 1:
                return str(candidates[0])
        raise DatasetError(
            f"image classification needs one {feature_type.__name__} feature, and it has "
            f"{format_list(names) or 'none'}. Its features are {format_list(list(features.keys()))}"
        )

    image = select_feature(tfds.features.Image, "image")
    if features[image].np_dtype not in (np.uint8, np.uint16):
        raise DatasetError(f"its feature {image} must be uint8 or uint16 images")
    return image, select_feature(tfds.features.ClassLabel, "label")


def _open_split(directory: Path, tfds_split: str, split: str, decode: Decoder) -> Split:
    """Read every label, and leave the images in their records."""
    import tensorflow_datasets as tfds  # It takes seconds to import.
    from tensorflow_datasets.proto import tf_example_pb2

    def get_name(row: int) -> str:
        return f"example {row} of {tfds_split}"

    def read_feature(record: bytes, key: str) -> Any:
        return tf_example_pb2.Example.FromString(record).features.feature[key]

    with wrap_tfds_errors("TFDS"):
        builder = tfds.builder_from_directory(directory)
        image_key, label_key = select_features(builder.info)
        if builder.info.file_format in (None, tfds.core.FileFormat.TFRECORD):
            records = _TFRecordSource(builder.info.splits[tfds_split])
        else:
            raw_bytes = tfds.decode.DeserializeMethod.RAW_BYTES
            records = builder.as_data_source(tfds_split, deserialize_method=raw_bytes)
        values = [
            read_feature(records[row], label_key).int64_list.value[0] for row in range(len(records))
        ]
        class_names = tuple(builder.info.features[label_key].names)

    def read_image(row: int) -> bytes:
        with wrap_errors(f"Cannot read {get_name(row)}", Exception):
            return bytes(read_feature(records[row], image_key).bytes_list.value[0])

    labels, classes = encode_column(values, class_names, get_name)
    pixels = LazyPixels.from_decoder(
        len(labels), lambda row: decode(get_name(row), read_image(row)), get_name
    )
    return Split(split, pixels, labels, classes)


class _TFRecordSource:
    """Random access to TFRecord shards, which TFDS reads only through TensorFlow."""

    def __init__(self, split_info: Any) -> None:
        self._locations: list[tuple[Path, int, int]] = []
        for path, count in zip(split_info.filepaths, split_info.shard_lengths, strict=True):
            locations = list(_index_tfrecord(Path(path)))
            if len(locations) != count:
                raise DatasetError(f"{path.name} has {len(locations)} of its {count} records")
            self._locations += locations

    def __len__(self) -> int:
        return len(self._locations)

    def __getitem__(self, row: int) -> bytes:
        path, offset, length = self._locations[row]
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(length)


def _index_tfrecord(path: Path) -> Iterator[tuple[Path, int, int]]:
    """Yield the path, offset and length of each complete record."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while len(header := file.read(_TFRECORD_HEADER.size)) == _TFRECORD_HEADER.size:
            offset, (length, _) = file.tell(), _TFRECORD_HEADER.unpack(header)
            if offset + length + _TFRECORD_FOOTER_BYTES > size:
                return
            yield path, offset, length
            file.seek(offset + length + _TFRECORD_FOOTER_BYTES)
