"""Loading images for evaluation from a source that need not have a test split, or any splits."""

import logging
from dataclasses import replace
from pathlib import Path

from gcart_jax.config.schema import BUILT_IN_SOURCES, DataConfig
from gcart_jax.datasets.decoding import Resize
from gcart_jax.datasets.discovery import find_split, is_table
from gcart_jax.datasets.loading import SplitNotFoundError, load_split, load_test_split
from gcart_jax.datasets.split import Split, UnlabeledSplitError
from gcart_jax.errors import DatasetError, wrap_errors

_log = logging.getLogger(__name__)


def load_evaluation_split(
    config: DataConfig, name: str = "test", resize: Resize | None = None
) -> Split:
    """Load one split of a source, ignoring the holdout and the limits.

    Args:
        config: The source and the image size.
        name: "train", "validation" or "test". "test" falls back to the validation split, or to
            the whole source if that has no splits.
        resize: Overrides `config.size` and `config.crop`.

    Returns:
        The split. A whole source has the name "given".

    Raises:
        GcartError: If the split is missing, ambiguous or unreadable.
    """
    if name != "test":
        return load_split(config, name, resize)
    root = Path(config.source)
    if config.source not in BUILT_IN_SOURCES and root.exists() and _has_no_splits(root):
        return replace(load_split(config, "train", resize), name="given")
    return load_test_split(config, resize)


def fall_back_to_validation(
    config: DataConfig, resize: Resize | None, test_error: DatasetError
) -> Split:
    """Load the validation split, or raise `test_error`, which says why there is no test split."""
    try:
        split = load_split(config, "validation", resize)
    except (SplitNotFoundError, UnlabeledSplitError):
        advice = "To train and score on parts of one split, set data.holdout."
        raise DatasetError(f"{test_error} {advice}") from None
    if isinstance(test_error, UnlabeledSplitError):
        _log.info("The test split has no labels, so the validation split is scored.")
    return split


def _has_no_splits(root: Path) -> bool:
    from gcart_jax.datasets.image_folder import is_unsplit

    with wrap_errors(f"Cannot read {root}", OSError, ValueError):
        if not (is_table(root) or is_unsplit(root)):
            return False
        return not any(find_split(root, name) for name in ("test", "validation"))
