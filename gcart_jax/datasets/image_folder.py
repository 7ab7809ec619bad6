"""The reader of `<split>/<class>/<image>` trees, and of `<class>/<image>` as a training split."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gcart_jax.datasets.decoding import Decoder
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.split import EncodedSplit, Split, UnlabeledSplitError
from gcart_jax.datasets.split_names import parse_splits, tokenize_name
from gcart_jax.errors import DatasetError, format_list, wrap_errors
from gcart_jax.image_io.listing import (
    find_images,
    is_broken_symlink,
    is_image,
    list_entries,
    list_subdirectories,
)

# Names of the single subdirectory that an unlabeled test set has for ImageFolder loaders.
_PLACEHOLDER_NAMES = ("images", "unknown", "unlabeled", "unlabelled", "test")


def get_qualifiers(name: str) -> list[str]:
    """Return the words that qualify a split's name, such as seg in `seg_train_data`."""
    words = (word for word in tokenize_name(name) if not parse_splits(word))
    return [word for word in words if word not in ("set", "data", "images", "split")]


def unwrap_directory(root: Path) -> Path:
    """Descend through directories that only wrap another, as `data` does in data/train."""
    subdirectories = _list_directories(root)
    if len(subdirectories) == 1 and not (
        parse_splits(subdirectories[0].name) or subdirectories[0].is_symlink()
    ):
        return unwrap_directory(subdirectories[0])
    return root


def unwrap_duplicate(directory: Path) -> Path:
    """Return train/train for train, if it contains nothing else, as after extracting an archive."""
    inner = directory / directory.name
    is_duplicate = inner.is_dir() and list_subdirectories(directory) == [inner]
    return inner if is_duplicate and not _contains_images(directory) else directory


def find_split_directories(root: Path) -> dict[str, list[Path]]:
    """Find the directories that are named after splits, such as `Training` or `val_images`.

    Args:
        root: A dataset's directory.

    Returns:
        Each split's directories. `test` excludes `test_night`, but `test_a` and `test_b` are both
        returned. The result is empty if the directories are classes, such as `bullet_train`.

    Raises:
        DatasetError: If a directory could be a split or a class.
    """
    directories = _list_directories(unwrap_directory(root))
    named = [directory for directory in directories if len(parse_splits(directory.name)) == 1]
    by_split: dict[str, list[Path]] = {}
    for directory in named:
        by_split.setdefault(parse_splits(directory.name).pop(), []).append(directory)
    for split, candidates in by_split.items():
        exact = [path for path in candidates if path.name.lower() == split]
        unqualified = [path for path in candidates if not get_qualifiers(path.name)]
        if len(candidates) > 1:
            preferred = (
                [*filter(find_images, paths)] for paths in (exact, unqualified, candidates)
            )
            by_split[split] = next(filter(None, preferred), candidates)
    selected = [directory for candidates in by_split.values() for directory in candidates]
    nested = list(filter(list_subdirectories, selected))
    if not selected or any(not get_qualifiers(directory.name) for directory in nested):
        return by_split
    qualifiers = {tuple(get_qualifiers(directory.name)) for directory in selected}
    if len(by_split) > 1 and (len(qualifiers) == 1 or nested == selected):
        return by_split
    others = (path for path in directories if path not in named and path.is_dir())
    sibling = next(filter(find_images, others), None)
    if sibling is None:
        return by_split if len(by_split) > 1 or len(selected) == 1 or nested else {}
    if nested:
        raise DatasetError(
            f"{nested[0]} could be a split, or a class like {sibling.name}. Name it train, "
            "validation or test if it is a split, and without those words if it is a class"
        )
    return {}


def get_split_directory(root: Path, split: str) -> Path | None:
    """Return the split's directory, if any. Raise `DatasetError` if it has several."""
    directories = find_split_directories(root).get(split, [])
    if len(directories) > 1:
        raise DatasetError(
            f"ambiguous {split} split: candidates are {[path.name for path in directories]}. "
            f"Keep one, or name exactly one '{split}'"
        )
    return unwrap_duplicate(directories[0]) if directories else None


def is_unsplit(root: Path) -> bool:
    """Return whether the subdirectories of `root` are classes rather than splits."""
    if not root.is_dir() or find_split_directories(root):
        return False
    return any(map(_contains_images, list_subdirectories(root)))


def find_class_root(root: Path, split: str) -> Path | None:
    """Return the directory that contains the class directories of `split`, if any."""
    if not root.is_dir():
        return None
    if split == "train" and is_unsplit(root):
        return unwrap_duplicate(root)
    return get_split_directory(root, split)


def find_split(root: Path, split: str) -> EncodedSplit | None:
    """Locate a split whose classes are directory names.

    Args:
        root: A dataset's directory.
        split: "train", "validation" or "test".

    Returns:
        The split, or None if it has no directory.

    Raises:
        UnlabeledSplitError: If its images are in no class directories.
        DatasetError: If the layout is ambiguous or incomplete, or a symlink is broken.
    """
    directory = find_class_root(root, split)
    if directory is None:
        return None
    by_class: dict[str, list[Path]] = {}
    for entry in list_subdirectories(directory):
        # macOS and Linux use different Unicode normalization forms in file names.
        name = unicodedata.normalize("NFC", entry.name)
        # train and valid are also ordinary class names.
        is_split_name = parse_splits(name) and not get_qualifiers(name)
        if directory == root and is_split_name and name.lower() not in ("train", "valid"):
            raise DatasetError(
                f"{entry} could be a split or a class. Move the classes into train/, or rename it"
            )
        by_class.setdefault(name, []).extend(find_images(entry))
    files = [file for members in by_class.values() for file in members]
    entries = list_entries(directory) if directory.is_dir() else [directory]
    broken_symlinks = [str(path) for path in (*entries, *files) if is_broken_symlink(path)]
    if broken_symlinks:
        raise DatasetError(f"these symlinks are broken: {format_list(broken_symlinks)}")
    unclassified = [entry for entry in entries if is_image(entry)]
    has_placeholder = len(by_class) == 1 and min(by_class).lower() in _PLACEHOLDER_NAMES
    if (unclassified and not files) or has_placeholder:
        raise UnlabeledSplitError(
            f"{directory} has no class directories, and no CSV file beside it has labels"
        )
    if not files:
        raise DatasetError(f"{directory} contains no <class>/<image> files")
    if unclassified:
        raise DatasetError(f"{unclassified[0]} is in no class directory")
    empty = [directory / name for name, members in by_class.items() if not members]
    if split == "train" and empty:
        raise DatasetError("; ".join(f"the class directory {path} has no images" for path in empty))
    classes = {name: len(members) for name, members in by_class.items() if members}
    labels = np.repeat(np.arange(len(classes)), list(classes.values()))
    return build_encoded_split(root, split, files, labels, tuple(classes))


def build_encoded_split(
    root: Path, split: str, files: Sequence[Path], labels: np.ndarray, classes: tuple[str, ...]
) -> EncodedSplit:
    """Wrap image files as a split. Reading a file that has since been modified is an error."""
    file_states = np.array([_get_size_and_mtime(file) for file in files])

    def get_name(row: int) -> str:
        return str(files[row].relative_to(root) if files[row].is_relative_to(root) else files[row])

    def read_content(row: int) -> bytes:
        with wrap_errors(f"Cannot read {files[row]}", OSError):
            content = files[row].read_bytes()
            # A streamed file is read again in every epoch.
            if _get_size_and_mtime(files[row]) != tuple(file_states[row]):
                raise OSError("it has changed since this command started")
        return content

    def open_split(decode: Decoder) -> Split:
        pixels = LazyPixels.from_decoder(
            len(files), lambda row: decode(get_name(row), read_content(row)), get_name
        )
        return Split(split, pixels, labels, classes)

    return EncodedSplit(list(files), open_split, get_name)


def _contains_images(directory: Path) -> bool:
    return directory.is_dir() and any(map(is_image, list_entries(directory)))


def _list_directories(root: Path) -> list[Path]:
    """List the subdirectories, and broken symlinks, which may have pointed to directories."""
    return sorted([*list_subdirectories(root), *filter(is_broken_symlink, list_entries(root))])


def _get_size_and_mtime(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
