"""Selecting the splits of `data.source` that a run trains on and is scored on."""

from gcart_jax.config.schema import BUILT_IN_SOURCES, TFDS_PREFIX, DataConfig
from gcart_jax.datasets.loading import load_split, load_test_split
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError, DatasetError, GcartError, combine_failures

SUBSET_RULE = 2
"""Under rule 1, of older runs, small subsets are not spread and holdout duplicates are kept."""


def load_splits(config: DataConfig, rule: int = SUBSET_RULE) -> tuple[Split, Split]:
    """Load and validate the training split and the scoring split.

    Args:
        config: The source, image size, holdout and limits.
        rule: The version of subset selection, which a stored run keeps.

    Returns:
        The two splits. The labels of both index the training split's classes.

    Raises:
        GcartError: If either split is missing or invalid. It names the bad files of both.
    """
    splits, failures = [], []
    for load in (load_training_split, load_scoring_split):
        try:
            splits.append(load(config, rule))
            splits[-1].fingerprint  # noqa: B018  (This reads the files of a streamed split.)
        except GcartError as error:
            failures.append(str(error))
            if config.source in BUILT_IN_SOURCES or config.source.startswith(TFDS_PREFIX):
                break
    if failures:
        raise combine_failures(list(dict.fromkeys(failures)))
    training, scoring = splits
    return training, scoring.align_to_model(training.classes, training.image_size)


def load_training_split(config: DataConfig, rule: int = SUBSET_RULE) -> Split:
    """Load the train split, without the holdout and limited to `config.train_limit` images."""
    split = load_split(config, "train")
    if config.holdout:
        from gcart_jax.datasets.subsets import remove_holdout

        split = remove_holdout(split, config, rule)
    if len(split.classes) < 2:
        raise DatasetError(
            f"{config.source} has one class, {split.classes[0]!r}; training needs two or more."
        )
    if config.train_limit and config.train_limit < min(len(split.classes), len(split)):
        raise ConfigError(
            f"data.train_limit must be at least {len(split.classes)}, the number of classes, "
            f"got {config.train_limit}."
        )
    return split.take_subset(config.train_limit, spread=rule > 1)


def load_scoring_split(config: DataConfig, rule: int = SUBSET_RULE) -> Split:
    """Load the holdout if there is one, else the test split, else the validation split."""
    if config.holdout:
        from gcart_jax.datasets.subsets import split_holdout

        split, _ = split_holdout(load_split(config, "train", log_coverage=False), config, rule)
    else:
        split = load_test_split(config)
    return split.take_subset(config.test_limit, spread=rule > 1)


def describe_source(source: str) -> str:
    return "demo (generated shapes, not photographs)" if source == "demo" else source
