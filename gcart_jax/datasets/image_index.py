"""Resolving the cells of a label table to image files."""

import functools
import unicodedata
from pathlib import Path

from gcart_jax.image_io.listing import find_images


class ImageIndex:
    """The image files below `root`, indexed by name, with and without the extension."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = find_images(root)
        self._files_by_name: dict[str, list[Path]] = {}
        self._files_by_number: dict[str, list[Path]] = {}
        self._directories: dict[Path, list[str]] = {}
        parent_names = functools.cache(lambda parts: list(map(normalize_name, parts)))
        for file in self.files:
            for name in {normalize_name(file.name), normalize_name(file.stem)}:
                self._files_by_name.setdefault(name, []).append(file)
            if file.stem.isdecimal():  # A spreadsheet drops a number's leading zeros.
                self._files_by_number.setdefault(str(int(file.stem)), []).append(file)
            self._directories[file] = parent_names(file.parts[len(root.parts) : -1])
        self._directory_names = {name for names in self._directories.values() for name in names}
        self.lookup = functools.cache(self._lookup)

    def _lookup(self, cell: str) -> list[Path]:
        """Return the files whose path ends as `cell` does.

        A directory that the dataset lacks is ignored, as in a path from another machine.
        """
        *parents, name = split_path(cell)
        files = self._files_by_name.get(name) or self._files_by_number.get(name, [])
        for depth, parent in enumerate(reversed(parents), start=1):
            if parent in self._directory_names:
                names = {file: self._directories[file][::-1][depth - 1 : depth] for file in files}
                matches = [file for file in files if names[file] == [parent]]
                files = matches or [file for file in files if not names[file]]
        return files


def split_path(cell: str) -> list[str]:
    """Return the normalized components of a POSIX or Windows path."""
    *parents, name = normalize_name(cell).replace("\\", "/").split("/")
    return [*(parent for parent in parents if parent not in ("", ".")), name]


def normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
