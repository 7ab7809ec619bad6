"""The order in which the readers other than Parquet's are tried, each imported only then."""

from pathlib import Path

from gcart_jax.datasets.discovery import is_table
from gcart_jax.datasets.split import EncodedSplit


def find_split(root: Path, split: str, log_coverage: bool) -> EncodedSplit | None:
    """Locate `split` as TFDS records, a CSV table, CIFAR's files or class directories."""
    if (root / "features.json").exists() or any(root.glob("*/features.json")):
        from gcart_jax.datasets import tfds_directory

        if records := tfds_directory.find_split(root, split):
            return records
    if is_table(root) or root.is_dir():
        from gcart_jax.datasets import csv_dataset

        table = csv_dataset.find_split(root, split, log_coverage)
        if table or is_table(root):
            return table
    from gcart_jax.datasets import cifar

    batches = cifar.find_split(root, split)
    if batches:
        return batches
    from gcart_jax.datasets import image_folder

    return image_folder.find_split(root, split)
