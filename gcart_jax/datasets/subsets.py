"""Deterministic stratified subsets: `data.holdout`, `data.train_limit` and `data.test_limit`."""

import logging
from dataclasses import replace

import numpy as np

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.overlap import MAX_OVERLAP_FRACTION, find_overlap
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError, OverlapError

_log = logging.getLogger(__name__)


def select_rows(split: Split, rows: np.ndarray) -> Split:
    """Return the images at `rows`, with their labels, original hashes and source rows."""
    source = split.pixels
    return replace(
        split,
        pixels=source.select(rows) if isinstance(source, LazyPixels) else source[rows],
        labels=split.labels[rows],
        original_hashes=None if split.original_hashes is None else split.original_hashes[rows],
        selected_rows=split.source_rows[rows],
    )


def partition_split(split: Split, count: int, spread: bool = True) -> tuple[Split, Split]:
    """Partition a split into a stratified subset and its complement, without randomness.

    Args:
        split: The images to partition.
        count: The size of the subset, below `len(split)`.
        spread: Whether a part with fewer images than classes takes evenly spaced classes, rather
            than consecutive ones.

    Returns:
        The subset and the remaining images, each in its original order.
    """
    # Sort by relative rank within the class, so that the order starts with one image per class.
    class_sizes = np.bincount(split.labels)
    class_starts = np.repeat(np.cumsum(class_sizes) - class_sizes, class_sizes)
    ranks = np.empty(len(split))
    by_class = np.argsort(split.labels, kind="stable")
    ranks[by_class] = (np.arange(len(split)) - class_starts) / np.repeat(class_sizes, class_sizes)
    order = np.argsort(ranks, kind="stable")
    if spread and min(count, len(split) - count) < np.count_nonzero(class_sizes):
        (tied,) = np.nonzero(ranks[order] == ranks[order[count]])
        selected_count = count - tied[0]
        selected = np.arange(selected_count) * len(tied) // max(selected_count, 1)
        is_selected = np.isin(range(len(tied)), selected)
        order[tied] = order[tied][np.argsort(~is_selected, kind="stable")]
    return split.take(order[:count]), split.take(order[count:])


def split_holdout(split: Split, config: DataConfig, rule: int) -> tuple[Split, Split]:
    """Return `config.holdout` images of `split`, and the remaining images."""
    if config.holdout >= len(split):
        raise ConfigError(
            f"data.holdout must be below the {len(split):,} training images, got {config.holdout}."
        )
    # The training part is selected first, so that it is the part that gets every class.
    training, holdout = partition_split(split, len(split) - config.holdout, spread=rule > 1)
    return replace(holdout, name="holdout"), training


def remove_holdout(split: Split, config: DataConfig, rule: int) -> Split:
    """Return `split` without the holdout, and without its duplicates if scoring would fail."""
    holdout, training = split_holdout(split, config, rule)
    if rule <= 1 or find_overlap(holdout.hashes, training.hashes).mean() <= MAX_OVERLAP_FRACTION:
        return training
    (indices,) = np.nonzero(~find_overlap(training.hashes, holdout.hashes))
    if not len(indices):
        raise OverlapError(f"Every image in {config.source} duplicates an image in the holdout.")
    _log.warning("Not training on %d duplicates of holdout images.", len(training) - len(indices))
    return training.take(indices)
