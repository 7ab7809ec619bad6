"""Running every config of a sweep in one process, so that they share compilations."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from gcart_jax.config.schema import Config, DataConfig
from gcart_jax.config.sweeps import SweepPlan
from gcart_jax.datasets.cifar10c import open_cifar10c
from gcart_jax.datasets.sources import load_scoring_split
from gcart_jax.errors import GcartError, describe_failure, wrap_errors

T = TypeVar("T")
_log = logging.getLogger(__name__)


def execute_plan(
    plan: SweepPlan, out: Path, run_config: Callable[[Config], Iterator[T]]
) -> Iterator[T]:
    """Call `run_config` for each of the plan's configs, and continue after a failure.

    Args:
        plan: The configs and their labels.
        out: The parent directory of the runs, which is created.
        run_config: Trains and scores one config.

    Yields:
        Each value that `run_config` yields.

    Raises:
        GcartError: After the last run, if any failed. Before the first, if `out`, the data
            source that all runs share or the CIFAR-10-C directory is invalid.
    """
    data_configs = {config.data for config in plan.configs}
    shared_data = data_configs.pop() if len(data_configs) == 1 else None
    split = load_scoring_split(shared_data) if isinstance(shared_data, DataConfig) else None
    if plan.cifar10c_source:
        files = open_cifar10c(Path(plan.cifar10c_source).expanduser())
        if split:
            block = files.split_by_severity(next(iter(files.pixels)))[0]
            block.align_to_model(split.classes, split.image_size)
    with wrap_errors(f"Cannot write to {out}", OSError):
        out.mkdir(parents=True, exist_ok=True)
    run_count = len(plan.configs)
    failures = []
    for number, (config, label) in enumerate(zip(plan.configs, plan.labels, strict=True), start=1):
        _log.info("\nRun %d of %d: %s", number, run_count, label)
        try:
            yield from run_config(config)
        except Exception as error:  # No failure of one run may cancel the remaining runs.
            cause = describe_failure(error) or f"{type(error).__name__}: {error}"
            failures.append(f"{label}: {cause}")
            _log.warning("Failed: %s", cause)
    if failures:
        _log.warning("\nThese runs failed:\n%s", "\n".join(failures))
        raise GcartError(f"{len(failures)} of {run_count} runs failed. First, {failures[0]}")
