"""Scoring an enhancer on a directory: against its references, or else by tone checks."""

import functools
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gcart_jax.config.enhancer import PhotosConfig
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.cache import digest_files
from gcart_jax.datasets.file_hashes import hash_files
from gcart_jax.datasets.overlap import TrainingImages, check_overlap
from gcart_jax.enhancement.datasets.pair_checks import check_pair_files, confirm_roles
from gcart_jax.enhancement.datasets.pairs import find_pair_set, find_pairs, list_pair_sets
from gcart_jax.enhancement.datasets.selection import find_holdout_pairs, find_test_pairs
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.tone_checks import score_tones
from gcart_jax.errors import ConfigError, DatasetError
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.image_io.listing import find_images


@dataclass(frozen=True)
class ScoredPhotos:
    """The pairs to score or, if `pairs` is empty, the unpaired photos below `root`."""

    request: EvalConfig
    root: Path | None
    pairs: dict[str, tuple[Path, Path]]
    is_holdout: bool = False

    @classmethod
    def from_config(cls, data: PhotosConfig) -> "ScoredPhotos":
        """Return a run's own pairs: those of `data.holdout`, or else of `data.test_source`."""
        if data.holdout:
            return cls(EvalConfig(), Path(data.source), find_holdout_pairs(data), is_holdout=True)
        root = Path(data.test_source) if data.test_source else None
        return cls(EvalConfig(), root, find_test_pairs(data))

    @classmethod
    def from_request(cls, request: EvalConfig) -> "ScoredPhotos":
        """Return the photos in `request.source`, up to `request.limit`."""
        root = Path(DataConfig(request.source).source) if request.source else None
        pairs = dict(islice(find_pairs(root).items(), request.limit)) if root else {}
        return cls(request, root, pairs)

    @functools.cached_property
    def data_record(self) -> dict[str, str]:
        """The `data` entry of a result."""
        files = [file for files in self._files.values() for file in files]
        fingerprint = digest_files(Path(str(self.root)), files)[:16]
        record = {"source": str(self.root), "fingerprint": fingerprint}
        return record | ({"split": "holdout"} if self.is_holdout else {})

    @functools.cached_property
    def _files(self) -> dict[str, Any]:
        """By name, each pair's two files or each unpaired photo's one."""
        if self.root is None or not self.root.is_dir():
            raise DatasetError(
                "An enhancer is scored on a directory of dark photos, or of pairs such as "
                "low/ and high/. Pass it as --data.source."
            )
        return self.pairs or self._list_unpaired_photos(self.root)

    def score(self, enhancer: Enhancer, on_progress: ProgressCallback) -> dict[str, Any]:
        """Enhance and score the photos.

        Args:
            enhancer: The enhancer to score.
            on_progress: Called with the number of scored photos and their total.

        Returns:
            A result's entries: PSNR and SSIM for pairs, and tone checks for unpaired photos.

        Raises:
            GcartError: If a flag does not apply, a file is invalid, or too many of the photos are
                training images.
        """
        if self.request.suite != EvalConfig.suite:
            raise ConfigError(f"--suite {self.request.suite} scores a classifier, not photos.")
        if self.request.batch_size or self.request.split != EvalConfig.split:
            raise ConfigError("--batch_size and --data.split apply only to a classifier's images.")
        files, result = self.remove_overlap(enhancer.load_training_images())
        result["data"] = self.data_record
        if not self.pairs:
            photos = {name: file for name, (file,) in files.items()}
            return result | score_tones(enhancer, photos, on_progress)
        from gcart_jax.enhancement.metrics import score_pairs  # scikit-image is slow to import.

        pair_set = find_pair_set(self.root) if self.root else None
        if pair_set:
            confirm_roles([pair_set])
        check_pair_files(list(files.values()))
        return result | score_pairs(enhancer, files, on_progress)

    def remove_overlap(
        self, training_images: TrainingImages
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the files to score, and the entries of the result that count the overlap.

        Photos that were trained on without a reference are counted, but are still scored.
        """
        items = list(self._files.items())
        hashes = np.zeros((len(items), 0), np.uint64)
        if len(training_images.hashes):
            files = [file for _, files in items for file in files]
            hashes = hash_files(files).reshape(len(items), -1)
        description = "pairs" if self.pairs else "photos"
        indices, count = check_overlap(
            hashes, training_images, description, keeps_unsupervised=True
        )
        entries = {"repeats": count, "repeats_left_out": len(indices) < len(items)}
        return dict(items[index] for index in indices), entries

    def _list_unpaired_photos(self, root: Path) -> dict[str, tuple[Path]]:
        pair_sets = list_pair_sets(root)
        if pair_sets:
            raise DatasetError(
                f"{root} has pairs in a subdirectory: {pair_sets[0].describe_roles()}. Pass their "
                "parent directory as --data.source."
            )
        files = find_images(root)[: self.request.limit]
        if not files:
            raise DatasetError(f"{root} holds no photos.")
        return {file.relative_to(root).as_posix(): (file,) for file in files}
