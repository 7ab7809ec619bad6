"""Selecting the reader of a path. Each reader is imported only when it is tried."""

from itertools import chain
from pathlib import Path

from gcart_jax.datasets.split import EncodedSplit
from gcart_jax.runtime.files import is_hidden

TABLE_SUFFIXES = (".csv", ".tsv")


def find_split(root: Path, split: str, log_coverage: bool = False) -> EncodedSplit | None:
    """Locate `split` as Parquet, or else in one of the other formats."""
    if any(root.glob("*.parquet")) or any(root.glob("*/*.parquet")):
        from gcart_jax.datasets import parquet

        shards = parquet.find_split(root, split)
        if shards:
            if _may_contain_table(root):
                from gcart_jax.datasets import csv_dataset

                csv_dataset.check_no_table(root, split, shards.files[0])
            return shards
    from gcart_jax.datasets import other_formats

    return other_formats.find_split(root, split, log_coverage)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def _may_contain_table(root: Path) -> bool:
    """Return False only if the tree below `root` is at most two levels deep and has no table."""
    for path in chain(root.glob("*"), root.glob("*/*")):
        is_visible = not any(map(is_hidden, path.relative_to(root).parts))
        if is_visible and (is_table(path) or (path.parent != root and path.is_dir())):
            return True
    return False
