"""Pairing input photos with their references, by file and directory names."""

import functools
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from gcart_jax.datasets.split_names import tokenize_name
from gcart_jax.errors import DatasetError, format_list, wrap_errors
from gcart_jax.image_io.listing import find_images, is_image, list_entries, list_subdirectories

# The words that distinguish the two sides of a pair, in directory names or file names.
_INPUT_ROLES = {"input", "inputs", "lq", "before"}
_REFERENCE_ROLES = {"gt", "groundtruth", "truth", "target", "targets", "hq", "reference", "after"}
_REFERENCE_ROLES |= {"references", "ref", "label", "labels", "expert", "output", "retouched"}
_REFERENCE_ROLES |= {"enhanced", "edited"}
_INPUT_WORDS = {"low", "lowlight", "dark", "ll", "short", "under", "underexposed", "night", "raw"}
_INPUT_WORDS |= _INPUT_ROLES
_REFERENCE_WORDS = {
    "high",
    "normal",
    "normallight",
    "bright",
    "long",
    "nl",
    "day",
    "lit",
    *_REFERENCE_ROLES,
}
_NEUTRAL_WORDS = {"well", "light", "ground", "exposure"}


class PairSet(NamedTuple):
    """Inputs and references, in two directories or in one."""

    pairs: dict[str, tuple[Path, Path]]
    """Each input and its reference, by the input's name."""
    directories: tuple[Path, Path] | None
    """The input directory and the reference directory, or None if file names mark the sides."""

    @property
    def has_explicit_roles(self) -> bool:
        """Whether a name states a role, as `input` does, and not only a brightness."""
        paths = self.directories or next(iter(self.pairs.values()))
        return any((_INPUT_ROLES | _REFERENCE_ROLES) & set(_split_name(path)) for path in paths)

    def describe_roles(self) -> str:
        if self.directories:
            return "the inputs are in {} and the references in {}".format(*self.directories)
        source, reference = next(iter(self.pairs.values()))
        return f"the inputs are files like {source} and the references like {reference.name}"


def find_pairs(root: Path) -> dict[str, tuple[Path, Path]]:
    """Return the pairs that `find_pair_set` finds, or an empty dict if there are none."""
    pair_set = find_pair_set(root)
    return pair_set.pairs if pair_set else {}


def find_pair_set(root: Path, excluded: Collection[Path] = ()) -> PairSet | None:
    """Find the pairs in `root`, or in two of its subdirectories.

    Args:
        root: A directory.
        excluded: Subdirectories to skip.

    Returns:
        The pairs, or None if no names mark any.

    Raises:
        DatasetError: If `root` contains several sets of pairs, or a photo is unpaired.
    """
    with wrap_errors(f"Cannot read {root}", OSError):
        sides = _pair_directories(root, excluded)
        if len(sides) > 1:
            choices = format_list([f"{dark.name} with {light.name}" for dark, light in sides])
            raise DatasetError(f"{root} contains several sets of pairs: {choices}. Keep only one.")
        if sides:
            base = sides[0][0]
            dark, light = (_index_by_name(side, find_images(side)) for side in sides[0])
        else:
            files = _list_images(root)
            if not _pair_paths(files):
                return None
            base = root
            references = {file for file in files if _get_side(file) is _REFERENCE_WORDS}
            dark = _index_by_name(root, sorted(set(files) - references))
            light = _index_by_name(root, sorted(references))
    unpaired = [str((dark | light)[name]) for name in sorted(dark.keys() ^ light.keys())]
    if unpaired:
        raise DatasetError(
            f"These have no photo of the same name to pair with: {format_list(unpaired)}."
        )
    if not dark:
        raise DatasetError(f"{base} contains no photos.")
    pairs = {_get_relative_name(dark[key], base): (dark[key], light[key]) for key in dark}
    return PairSet(pairs, sides[0] if sides else None)


def _pair_directories(root: Path, excluded: Collection[Path] = ()) -> list[tuple[Path, Path]]:
    """Pair subdirectories by name or, if only one name marks a side, by their photos' names."""
    subdirectories = [
        directory for directory in list_subdirectories(root) if directory not in excluded
    ]
    by_name = [pair for pair in _pair_paths(subdirectories) if _get_side(pair[0]) is _INPUT_WORDS]
    if by_name:
        return by_name

    @functools.cache
    def get_photo_keys(directory: Path) -> set[tuple[str, ...]]:
        return {_remove_side_words(_split_name(file)) for file in _list_images(directory)}

    sides = {directory: _get_side(directory) for directory in subdirectories}
    inputs, references, unmarked = (
        [directory for directory in subdirectories if sides[directory] is side]
        for side in (_INPUT_WORDS, _REFERENCE_WORDS, None)
    )
    pairs = [(dark, light) for dark in inputs for light in subdirectories if light not in inputs]
    pairs += [(dark, light) for light in references for dark in unmarked]
    return [
        (dark, light)
        for dark, light in pairs
        if get_photo_keys(dark) and get_photo_keys(dark) == get_photo_keys(light)
    ]


def _list_images(directory: Path) -> list[Path]:
    return list(filter(is_image, list_entries(directory))) if directory.is_dir() else []


def _split_name(path: Path) -> list[str]:
    return tokenize_name(unicodedata.normalize("NFC", path.name if path.is_dir() else path.stem))


def _get_side(path: Path) -> set[str] | None:
    """Return the one side's word set that the name matches, or None for neither or both."""
    sides = [
        side for side in (_INPUT_WORDS, _REFERENCE_WORDS) if side.intersection(_split_name(path))
    ]
    return sides[0] if len(sides) == 1 else None


def _remove_side_words(words: list[str]) -> tuple[str, ...]:
    return tuple(
        word for word in words if word not in _INPUT_WORDS | _REFERENCE_WORDS | _NEUTRAL_WORDS
    )


def _pair_paths(paths: list[Path]) -> list[tuple[Path, Path]]:
    """Return the (input, reference) paths whose names differ only in their side words."""
    inputs: dict[tuple[str, ...], list[Path]] = {}
    references = []
    for path in paths:
        key = _remove_side_words(_split_name(path))
        if _get_side(path) is _REFERENCE_WORDS:
            references.append((key, path))
        else:
            inputs.setdefault(key, []).append(path)
    return [(source, reference) for key, reference in references for source in inputs.get(key, [])]


def _get_relative_name(file: Path, directory: Path) -> str:
    """Return the path relative to `directory`, without its extension."""
    return unicodedata.normalize("NFC", file.relative_to(directory).with_suffix("").as_posix())


def _index_by_name(directory: Path, files: list[Path]) -> dict[tuple[str, ...], Path]:
    """Key files by name without side words, or by full name if those keys would collide."""
    names = [_get_relative_name(file, directory) for file in files]
    keys = [_remove_side_words(tokenize_name(name)) for name in names]
    keys = keys if len(set(keys)) == len(keys) else [(name,) for name in names]
    files_by_key: dict[tuple[str, ...], Path] = {}
    for key, file in zip(keys, files, strict=True):
        if files_by_key.setdefault(key, file) is not file:
            raise DatasetError(
                f"{files_by_key[key]} and {file} have the same name, so pairing is ambiguous."
            )
    return files_by_key


def separate_references(root: Path, files: list[Path]) -> tuple[list[Path], list[PairSet]]:
    """Remove the references from `files`, for an objective that trains on inputs alone.

    Args:
        root: A directory.
        files: Photos below `root`. An input need not have a reference.

    Returns:
        The other files, and the sets of pairs whose references were removed.
    """
    directories = {path for file in files for path in file.parents if path.is_relative_to(root)}
    references: set[Path] = set()
    pair_sets = []
    for directory in sorted(directories):
        for sides in _pair_directories(directory):
            if sides[1] in directories:
                sources, targets = (
                    {
                        _remove_side_words(tokenize_name(_get_relative_name(path, side))): path
                        for path in find_images(side)
                    }
                    for side in sides
                )
                keys = (key for key in sources if key in targets)
                pairs = {
                    _get_relative_name(sources[key], root): (sources[key], targets[key])
                    for key in keys
                }
                pair_sets.append(PairSet(pairs, sides))
                references.add(sides[1])
        file_pairs = _pair_paths(_list_images(directory))
        if file_pairs:
            pair_sets.append(
                PairSet({_get_relative_name(pair[0], root): pair for pair in file_pairs}, None)
            )
            references.update(reference for _, reference in file_pairs)
    return [file for file in files if references.isdisjoint((file, *file.parents))], pair_sets


def list_pair_sets(root: Path, excluded: Collection[Path] = ()) -> list[PairSet]:
    """List every set of pairs in the tree below `root`, outside the `excluded` directories."""
    pair_set = find_pair_set(root, excluded)
    skipped = {*excluded, *((pair_set and pair_set.directories) or ())}
    subdirectories = (
        directory for directory in list_subdirectories(root) if directory not in skipped
    )
    inner = [
        inner_set
        for directory in subdirectories
        for inner_set in list_pair_sets(directory, excluded)
    ]
    return [pair_set, *inner] if pair_set else inner
