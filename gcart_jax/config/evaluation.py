"""The options of one evaluation. They are not stored with a run."""

from dataclasses import dataclass
from typing import Literal

from gcart_jax.config.registry import FILE_SUITE, SUITES
from gcart_jax.errors import ConfigError


@dataclass(frozen=True)
class EvalConfig:
    """Selects a suite, and optionally a split of another source than the run's."""

    suite: str = "paper"
    source: str | None = None
    split: Literal["test", "validation"] = "test"
    limit: int | None = None
    batch_size: int | None = None
    adapt_batch_norm: bool = False

    def __post_init__(self) -> None:
        if self.suite != FILE_SUITE and not SUITES.has(self.suite):
            choices = ", ".join([*SUITES, FILE_SUITE])
            raise ConfigError(f"The suite must be one of {choices}, got {self.suite!r}.")
        if self.limit is not None and self.limit < 1:
            raise ConfigError(f"data.test_limit must be at least 1, got {self.limit}.")
        if self.batch_size is not None and self.batch_size < 1:
            raise ConfigError(f"batch_size must be at least 1, got {self.batch_size}.")
        if self.suite == FILE_SUITE and (self.source is None or self.split != "test"):
            raise ConfigError(
                "cifar10c requires its directory as --data.source, and has only a test split."
            )
        if self.split != "test" and self.source is None:
            raise ConfigError("--data.split requires --data.source.")
