"""Listing the photos that an enhancer may train on, without the dataset's evaluation splits."""

import logging
from pathlib import Path

from gcart_jax.datasets.image_folder import get_qualifiers
from gcart_jax.datasets.split_names import parse_splits, tokenize_name
from gcart_jax.errors import DatasetError, format_list
from gcart_jax.image_io.listing import find_images, list_subdirectories

_log = logging.getLogger(__name__)
_EVALUATION_WORDS = {"eval", "evaluation"}  # LOL's test split is eval15.


def list_training_files(root: Path) -> tuple[list[Path], list[Path]]:
    """List the images below `root` that are in no test or validation directory, at any depth.

    Args:
        root: The directory that `data.source` names. Its own name is ignored.

    Returns:
        The images, and the directories that were excluded.

    Raises:
        DatasetError: If no image remains.
    """
    all_files = find_images(root)
    parents = {
        parent
        for directory in {file.parent for file in all_files}
        for parent in (directory, *directory.parents)
    }
    excluded = sorted(filter(_is_evaluation_split, parents - {root, *root.parents}))
    files = [file for file in all_files if not any(map(file.is_relative_to, excluded))]
    names = format_list([str(directory.relative_to(root)) for directory in excluded])
    if all_files and not files:
        raise DatasetError(
            f"{root} contains only evaluation splits: {names}. To train on one, pass it as "
            "--data.source."
        )
    if not files:
        raise DatasetError(f"{root} contains no photos.")
    if excluded:
        _log.info("Not training on the evaluation splits: %s", names)
    return files, excluded


def _is_evaluation_split(directory: Path) -> bool:
    """Accept `test` and `eval15`, and a name such as `test_low` only beside a training split."""
    splits = parse_splits(directory.name)
    if "train" in splits or not (splits or _EVALUATION_WORDS & set(tokenize_name(directory.name))):
        return False
    qualifiers = set(get_qualifiers(directory.name)) - _EVALUATION_WORDS
    siblings = list_subdirectories(directory.parent)
    return all(map(str.isdecimal, qualifiers)) or any(
        "train" in parse_splits(sibling.name) for sibling in siblings
    )
