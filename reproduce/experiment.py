"""Train the runs of a sweep that have no record yet, in order of priority, and record each."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcart_jax.cli.terminal import ProgressBar, prepare_process
from gcart_jax.config.schema import Config
from gcart_jax.config.sweeps import SweepPlan
from gcart_jax.runs.results import PAIRS_SUITE
from gcart_jax.runtime.hardware import describe_device, is_cpu_backend
from gcart_jax.workflows.training import run_sweep
from reproduce.estimate import estimate_total_seconds, format_duration
from reproduce.matching import RecordMatcher
from reproduce.records import save_record


def run_experiment(
    plan: SweepPlan,
    shard: str,
    runs_directory: Path,
    results_directory: Path,
    matcher: RecordMatcher,
    print_tables: Callable[[dict[Config, Any]], None],
) -> None:
    """Complete one shard of `plan`, and print the table of all its recorded runs."""
    prepare_process()
    print(f"Device: {describe_device()}", flush=True)
    shard_plan = sort_by_priority(plan).shard(shard)
    recorded = matcher.find_records(shard_plan, results_directory)
    pending = shard_plan.take(
        [i for i, config in enumerate(shard_plan.configs) if config not in recorded]
    )
    if recorded:
        print(
            f"{len(recorded)} of {len(shard_plan.configs)} runs are already in "
            f"{results_directory}. To repeat them, give another directory as --results.",
            flush=True,
        )
    if pending.configs and is_cpu_backend():
        print("Timing the training step.", flush=True)
        seconds = estimate_total_seconds(pending.configs)
        print(
            "Estimated training time on this CPU: "
            f"{format_duration(seconds / len(pending.configs))} per run, and "
            f"{format_duration(seconds)} for the {len(pending.configs)} "
            "remaining. After an interrupt, the same command resumes.",
            flush=True,
        )
    try:
        with ProgressBar() as bar:
            for run, result, _ in run_sweep(
                pending, runs_directory, bar.show_training, bar.show_evaluation
            ):
                # A run is complete after its last suite. An enhancer has only one.
                if result and result["suite"] in (plan.suites[-1], PAIRS_SUITE):
                    path = save_record(run.path, results_directory, result["data"]["fingerprint"])
                    print(f"Saved {path}", flush=True)
    finally:  # The finished runs are reported after an interrupt or a failure too.
        if records := matcher.find_records(plan, results_directory):
            print_tables(records)


def sort_by_priority(plan: SweepPlan) -> SweepPlan:
    """Order the runs: the first seed of every method, then each method's remaining seeds."""
    methods = list(dict.fromkeys(replace(config, seed=0) for config in plan.configs))

    def get_priority(index: int) -> tuple[bool, int]:
        config = plan.configs[index]
        return config.seed != plan.configs[0].seed, methods.index(replace(config, seed=0))

    return plan.take(sorted(range(len(plan.configs)), key=get_priority))
