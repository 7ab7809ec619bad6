"""The daytime photos of `gcart adapt`: the training crops, and the photos held out for scoring."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gcart_jax.config.adaptation import AdaptConfig, AdaptSettings
from gcart_jax.config.schema import BUILT_IN_SOURCES, DataConfig
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.discovery import find_split
from gcart_jax.datasets.image_folder import get_split_directory
from gcart_jax.datasets.sources import SUBSET_RULE
from gcart_jax.datasets.split import Split, UnlabeledSplitError
from gcart_jax.datasets.subsets import remove_holdout, split_holdout
from gcart_jax.datasets.unlabeled import load_optionally_labeled_split
from gcart_jax.errors import DatasetError, wrap_errors
from gcart_jax.image_io.resize import apply_resampling

_DECODE_SCALE = 1.75  # Training photos are decoded larger than the input, so crops stay sharp.
_HOLDOUT_FRACTION = 0.1
_MAX_HOLDOUT_COUNT = 500
_MIN_PHOTO_COUNT = 10


class DayPhotos(NamedTuple):
    training: Split
    scoring: Split
    has_training_labels: bool
    has_scoring_labels: bool


def load_day_photos(config: AdaptConfig) -> DayPhotos:
    """Load the photos to train on, and those to score.

    The latter are `data.holdout` photos, else the source's test or validation split, else a tenth
    of the photos.

    Args:
        config: The config, with the model's `data.size` and `data.crop`.

    Returns:
        The two splits. Only the scoring split is at the model's input size.

    Raises:
        GcartError: If the source is missing or unreadable, or has too few photos.
    """
    data = config.data
    is_labeled = _find_splits(data.source)

    def load(data: DataConfig, name: str) -> tuple[Split, bool]:
        # A table of labels may be all that separates the splits, so it is read even if unused.
        reads_labels = is_labeled.get(name) and (config.adapt.labels or len(is_labeled) > 1)
        split, has_labels = load_optionally_labeled_split(data, name, not reads_labels)
        return split, config.adapt.labels and has_labels

    decode_size = data.size and (
        round(_DECODE_SCALE * data.size[0]),
        round(_DECODE_SCALE * data.size[1]),
    )
    scoring_name = _select_scoring_split(is_labeled)
    training, has_training_labels = load(replace(data, size=decode_size, crop=None), "train")
    if len(training) < _MIN_PHOTO_COUNT:
        raise DatasetError(
            f"adapt needs {_MIN_PHOTO_COUNT} or more photos, but {data.source} has {len(training)}."
        )
    if scoring_name and not data.holdout:
        scoring, has_scoring_labels = load(data, scoring_name)
    else:
        default_count = min(math.ceil(_HOLDOUT_FRACTION * len(training)), _MAX_HOLDOUT_COUNT)
        data = replace(data, holdout=data.holdout or default_count)
        training = remove_holdout(training, data, SUBSET_RULE)
        # With no memory allowance, only the held-out photos are decoded again.
        all_photos, has_scoring_labels = load(replace(data, memory_gib=0), "train")
        scoring, _ = split_holdout(all_photos, data, SUBSET_RULE)
    crop_count = config.train.epochs * config.adapt.crops_per_epoch
    training = training.take_subset(min(data.train_limit or crop_count, crop_count))
    return DayPhotos(training, scoring, has_training_labels, has_scoring_labels)


def _find_splits(source: str) -> dict[str, bool]:
    """Return whether each of the source's splits is labeled. A plain directory has no splits."""
    root = Path(source)
    if source in BUILT_IN_SOURCES:
        return {"train": True, "test": True}
    is_labeled = {}
    with wrap_errors(f"Cannot read {root}", OSError, ValueError):
        for name in ("train", "test", "validation") if root.exists() else ():
            if root.is_dir() and get_split_directory(root, name):
                is_labeled[name] = False
            with suppress(UnlabeledSplitError):
                if find_split(root, name):
                    is_labeled[name] = True
    if is_labeled and "train" not in is_labeled:
        raise DatasetError(
            f"{root} has a {min(is_labeled)} split but no train split. To train on a split, pass "
            "its directory as data.source."
        )
    return is_labeled


def _select_scoring_split(is_labeled: Mapping[str, bool]) -> str | None:
    """Prefer labeled images: a test or validation split, or else None for a holdout of train."""
    names = sorted(is_labeled, key=lambda name: (not is_labeled[name], name == "train", name))
    return names[0] if names and names[0] != "train" else None


@dataclass(frozen=True, eq=False)
class CropReader:
    """Random crops of the training photos. A crop depends only on the seed, epoch and index."""

    photos: Split
    size: tuple[int, int]
    settings: AdaptSettings
    seed: int
    bit_depth: BitDepth | None
    class_outputs: np.ndarray | None
    """A (class, output) mask of the outputs that count as each class, or None without labels."""

    @cached_property
    def _photo_order(self) -> np.ndarray:
        return np.random.RandomState(self.seed).permutation(len(self.photos))

    def read(self, indices: np.ndarray, epoch: int) -> dict[str, np.ndarray]:
        """Return the `pixels` of an epoch's crops and, with labels, their `correct_outputs`."""
        crop_indices = epoch * self.settings.crops_per_epoch + np.asarray(indices, np.int64)
        rows = self._photo_order[crop_indices % len(self.photos)]
        photos = self.photos.read(rows, self.bit_depth)
        batch = {"pixels": np.stack(list(map(self._cut_crop, photos, crop_indices)))}
        if self.class_outputs is not None:
            batch["correct_outputs"] = self.class_outputs[self.photos.labels[rows]]
        return batch

    def _cut_crop(self, photo: np.ndarray, crop_index: int) -> np.ndarray:
        area, left, top, flip = np.random.RandomState([self.seed, *divmod(crop_index, 2**32)]).rand(
            4
        )
        scale = np.interp(area, (0, 1), (self.settings.crop_area, 1)) ** 0.5
        start = (1 - scale) * np.array([left, top])
        box = tuple(np.minimum([*start, *(start + scale)], 1) * np.tile(photo.shape[1::-1], 2))
        crop = apply_resampling(
            photo, lambda image: image.resize(self.size[::-1], Image.Resampling.BICUBIC, box)
        )
        return crop[:, ::-1] if self.settings.flip and flip < 0.5 else crop
