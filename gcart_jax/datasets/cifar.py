"""The reader of the official CIFAR-10 and CIFAR-100 files: binary or Python, packed or not."""

import io
import pickle
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from gcart_jax.datasets.split import EncodedSplit, Split
from gcart_jax.errors import DatasetError, wrap_errors

_IMAGE_BYTES = 3 * 32 * 32
_MAX_MEMBER_BYTES = 2**28


class _Layout(NamedTuple):
    """The members of one of the four archives."""

    directory: str
    archive: str
    names_file: str
    batches: dict[str, list[str]]
    label_bytes: int = 0
    """The bytes before each image in a binary version. CIFAR-100's coarse label is first."""
    prefix: str = ""
    """The prefix of the label keys in a Python version."""

    def list_members(self, split: str) -> list[str]:
        return [*self.batches[split], self.names_file]


def _list_cifar10_batches(suffix: str) -> dict[str, list[str]]:
    train = [f"data_batch_{number}{suffix}" for number in range(1, 6)]
    return {"train": train, "test": [f"test_batch{suffix}"]}


_LAYOUTS = (
    _Layout(
        "cifar-10-batches-bin",
        "cifar-10-binary",
        "batches.meta.txt",
        _list_cifar10_batches(".bin"),
        1,
    ),
    _Layout("cifar-10-batches-py", "cifar-10-python", "batches.meta", _list_cifar10_batches("")),
    _Layout(
        "cifar-100-binary",
        "cifar-100-binary",
        "fine_label_names.txt",
        {"train": ["train.bin"], "test": ["test.bin"]},
        2,
    ),
    _Layout(
        "cifar-100-python",
        "cifar-100-python",
        "meta",
        {"train": ["train"], "test": ["test"]},
        prefix="fine_",
    ),
)


def find_split(root: Path, split: str) -> EncodedSplit | None:
    """Locate `split` in an archive, or in a directory of archives or extracted batch files."""
    if split == "validation":
        return None
    if root.is_file():
        return _wrap_archive(root, split)
    by_dataset: dict[str, EncodedSplit] = {}
    for layout in _LAYOUTS:
        dataset = layout.archive.rpartition("-")[0]
        for directory in (root, root / layout.directory):
            paths = (directory / name for name in layout.list_members(split))
            files = [path for path in paths if path.is_file()]
            if files:
                by_dataset.setdefault(dataset, _wrap_files(files, split))
        archive = root / f"{layout.archive}.tar.gz"
        if archive.is_file():
            by_dataset.setdefault(dataset, _wrap_archive(archive, split))
    if len(by_dataset) > 1:
        raise DatasetError("it contains both CIFAR-10 and CIFAR-100; pass the path of one archive")
    return by_dataset.popitem()[1] if by_dataset else None


def read_archive(archive: Path, split: str) -> Split:
    """Read one split from a tar archive, without extracting it to disk."""
    contents = {}
    expected_names = {name for layout in _LAYOUTS for name in layout.list_members(split)}
    if not tarfile.is_tarfile(archive):
        raise DatasetError("it is not a CIFAR archive; for Parquet or images, pass the directory")
    error_types = (tarfile.TarError, EOFError, OSError, zlib.error)
    with wrap_errors(f"{archive.name} is corrupt", *error_types), tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            file = tar.extractfile(member) if name in expected_names and member.isfile() else None
            if file:
                if member.size > _MAX_MEMBER_BYTES:
                    raise DatasetError(f"{name} has {member.size:,} bytes, too many for a batch")
                contents[name] = file.read()
        # gzip checks its CRC at the end of the stream, which tarfile does not read.
        while tar.fileobj.read(2**20):
            pass
    return _parse_split(split, contents)


def _wrap_archive(archive: Path, split: str) -> EncodedSplit:
    return EncodedSplit([archive], lambda _: read_archive(archive, split))


def _wrap_files(files: list[Path], split: str) -> EncodedSplit:
    def read_files() -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in files}

    return EncodedSplit(files, lambda _: _parse_split(split, read_files()))


def _parse_split(split: str, contents: Mapping[str, bytes]) -> Split:
    layout = max(_LAYOUTS, key=lambda layout: len(contents.keys() & layout.list_members(split)))
    missing = [name for name in layout.list_members(split) if name not in contents]
    if missing:
        raise DatasetError(f"CIFAR's {missing[0]} is missing")
    # A corrupt pickle can raise almost any kind of exception.
    with wrap_errors(f"{layout.names_file} is corrupt", Exception):
        classes = _parse_classes(layout, contents[layout.names_file])
    parts = []
    for name in layout.batches[split]:
        with wrap_errors(f"{name} is corrupt", Exception):
            planes, labels = _parse_batch(layout, contents[name])
            pixels = planes.reshape(len(labels), 3, 32, 32).transpose(0, 2, 3, 1)
            parts.append(Split(split, pixels, labels, classes))
    pixels = np.ascontiguousarray(np.concatenate([part.pixels[:] for part in parts]))
    return Split(split, pixels, np.concatenate([part.labels for part in parts]), classes)


def _parse_classes(layout: _Layout, content: bytes) -> tuple[str, ...]:
    if layout.label_bytes:
        return tuple(filter(None, map(str.strip, content.decode("utf-8-sig").splitlines())))
    return tuple(map(_decode_text, _unpickle(content)[f"{layout.prefix}label_names"]))


def _parse_batch(layout: _Layout, content: bytes) -> tuple[np.ndarray, np.ndarray]:
    if not layout.label_bytes:
        batch = _unpickle(content)
        labels = np.array(batch[f"{layout.prefix}labels"], np.int64)
        return np.frombuffer(batch["data"].content, np.uint8), labels
    if len(content) % (layout.label_bytes + _IMAGE_BYTES):
        raise ValueError("it ends in the middle of an image")
    records = np.frombuffer(content, np.uint8).reshape(-1, layout.label_bytes + _IMAGE_BYTES)
    return records[:, layout.label_bytes :], records[:, layout.label_bytes - 1]


class _PickledArray:
    """A substitute for a NumPy array or dtype that keeps only the array's raw bytes."""

    content = b""

    def __init__(self, *arguments: Any) -> None:
        self.__setstate__(arguments)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        buffers = [part for part in state if isinstance(part, bytes | bytearray)]
        self.content = bytes(buffers[-1]) if buffers else b""


_SUBSTITUTES = {
    ("numpy", "ndarray"): _PickledArray,
    ("numpy", "dtype"): _PickledArray,
    ("numpy.core.multiarray", "_reconstruct"): _PickledArray,
    ("numpy.core.numeric", "_frombuffer"): _PickledArray,
    # Python 3 pickles bytes this way under protocol 2, which the official files use.
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),
}


class _RestrictedUnpickler(pickle.Unpickler):
    """An unpickler that resolves only `_SUBSTITUTES`, so that a file cannot execute code."""

    def find_class(self, module: str, name: str) -> Any:
        try:
            return _SUBSTITUTES[module.replace("numpy._core", "numpy.core"), name]
        except KeyError:
            raise pickle.UnpicklingError(
                f"it references the disallowed global {module}.{name}"
            ) from None


def _unpickle(content: bytes) -> dict[str, Any]:
    # The official files come from Python 2, whose strings hold raw bytes.
    dictionary = _RestrictedUnpickler(io.BytesIO(content), encoding="bytes").load()
    return {_decode_text(key): value for key, value in dictionary.items()}


def _decode_text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
