"""Matching a plan's runs with records, by their settings and their data's fingerprints."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gcart_jax.config.enhancer import EnhancerConfig, EnhancerTrainConfig, PhotosConfig
from gcart_jax.config.schema import ClassifierConfig, Config, DataConfig
from gcart_jax.config.sweeps import SweepPlan
from gcart_jax.datasets.sources import load_splits
from gcart_jax.enhancement.datasets.training_set import open_training_photos
from gcart_jax.enhancement.scoring import ScoredPhotos
from gcart_jax.reports import paper
from gcart_jax.reports.collecting import CompletedRun, ScoredEnhancer
from reproduce.cone import BENCHMARK_FINGERPRINTS
from reproduce.records import has_settings, read_records


class RecordMatcher:
    """Compares configs with records. An instance fingerprints each dataset once."""

    def __init__(self) -> None:
        self._get_split_fingerprints = functools.cache(_compute_split_fingerprints)
        self._get_photo_fingerprints = functools.cache(_compute_photo_fingerprints)

    def find_records(self, plan: SweepPlan, results_directory: Path) -> dict[Config, Any]:
        """Map each config of `plan` to the record with its settings, data and suites, if any."""
        records = read_records(results_directory)
        return {
            config: record
            for config in plan.configs
            for record in records
            if has_settings(record, config)
            and self._has_data_and_scores(record, config, plan.suites)
        }

    def has_published_data(self, config: Config) -> bool:
        """Return whether `config` trains and is scored on CIFAR-10 or one of CONE's benchmarks."""
        if isinstance(config, EnhancerConfig):
            fingerprints = self._get_photo_fingerprints(config.data, config.objective)
            return any(map(set(fingerprints).issubset, BENCHMARK_FINGERPRINTS.values()))
        assert isinstance(config, ClassifierConfig)
        return (
            config.data.source == DataConfig.source
            or self._get_split_fingerprints(DataConfig(config.data.source))
            == paper.CIFAR_10_FINGERPRINTS
        )

    def _has_data_and_scores(
        self, record: CompletedRun | ScoredEnhancer, config: Config, suites: Sequence[str]
    ) -> bool:
        run = record.run
        if isinstance(config, EnhancerConfig):
            scored_fingerprint = record.final_results[0]["data"]["fingerprint"]
            return self._get_photo_fingerprints(config.data, config.objective) == (
                run.data.training_fingerprint,
                scored_fingerprint,
            )
        assert isinstance(config, ClassifierConfig)
        if not set(suites) <= {result["suite"] for result in record.final_results}:
            return False
        if config.data.source == run.config.data.source == DataConfig.source:
            return True  # Both name CIFAR-10, so the table needs no download.
        return self._get_split_fingerprints(config.data) == run.data.fingerprints


def _compute_photo_fingerprints(config: PhotosConfig, objective: Any) -> tuple[str, str]:
    photos = open_training_photos(
        EnhancerConfig(data=config, train=EnhancerTrainConfig(objective=objective))
    )
    return photos.fingerprint, ScoredPhotos.from_config(config).data_record["fingerprint"]


def _compute_split_fingerprints(config: DataConfig) -> tuple[str, ...]:
    return tuple(split.fingerprint for split in load_splits(config))
