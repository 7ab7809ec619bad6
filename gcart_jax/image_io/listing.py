"""Listing the image and video files in a directory, without hidden files and earlier outputs."""

import functools
import os
from pathlib import Path

from PIL import Image

from gcart_jax.errors import DatasetError
from gcart_jax.runtime.files import is_hidden

HEIC_SUFFIXES = (".heic", ".heif", ".hif")
VIDEO_CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
}
# No decoder reads these. They are listed as images so that they raise rather than being skipped.
_UNSUPPORTED_SUFFIXES = (
    ".jxl .exr .hdr .dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .raf .orf .rw2 .rwl .srw .pef "
    ".3fr .fff .iiq .erf .mef .mos .mrw .dcr .kdc .x3f"
)
OUTPUT_MARKER_FILE = ".gcart-output"


def list_entries(directory: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """List the visible entries whose names end in one of the lower-case `suffixes`."""
    names = (name for name in os.listdir(directory) if name.lower().endswith(suffixes))
    return sorted(directory / name for name in names if not is_hidden(name))


def list_subdirectories(directory: Path) -> list[Path]:
    """List the subdirectories, without the output directories of `gcart enhance`."""
    entries = list_entries(directory) if directory.is_dir() else []
    return [entry for entry in entries if entry.is_dir() and not is_output_directory(entry)]


def is_output_directory(directory: Path) -> bool:
    return (directory / OUTPUT_MARKER_FILE).exists()


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in _get_image_suffixes()


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _get_image_suffixes() and not path.is_dir()


def is_broken_symlink(path: Path) -> bool:
    return path.is_symlink() and not path.exists()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_CONTAINERS and not path.is_dir()


def find_files(directory: Path, with_outputs: bool = True) -> list[Path]:
    """List the visible files recursively, optionally without `gcart enhance`'s outputs."""
    if directory.is_symlink() and any(map(directory.samefile, directory.absolute().parents)):
        raise DatasetError(f"{directory} is a symlink cycle: it links to one of its parents")
    files: list[Path] = []
    subdirectories = []
    for entry in list_entries(directory):
        if not entry.is_dir():
            files.append(entry)
        elif with_outputs or not is_output_directory(entry):
            subdirectories.append(entry)
    for subdirectory in subdirectories:
        files += find_files(subdirectory, with_outputs)
    return files


def find_images(directory: Path) -> list[Path]:
    """List the images outside output directories, and broken symlinks, which raise when read."""
    files = find_files(directory, with_outputs=False)
    return [file for file in files if is_image(file) or is_broken_symlink(file)]


@functools.cache
def _get_image_suffixes() -> set[str]:
    non_image_suffixes = {".pdf", ".ps", ".eps", ".h5", ".hdf", ".mpg", ".mpeg"}
    return {
        *Image.registered_extensions(),
        *HEIC_SUFFIXES,
        *_UNSUPPORTED_SUFFIXES.split(),
    } - non_image_suffixes
