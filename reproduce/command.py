"""The command line of `python -m reproduce`."""

import argparse
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gcart_jax.cli.arguments import Parser, add_config_keys, parse_path
from gcart_jax.cli.main import report_errors
from gcart_jax.config.schema import Config, affects_weights, is_in_section
from gcart_jax.config.sweeps import plan_sweep
from reproduce.cone import CONE_EXPERIMENTS, concatenate_plans, plan_cone_experiment

_EXPERIMENTS_DIRECTORY = Path(__file__).with_name("experiments")
EXPERIMENTS: dict[str, list[str | Path]] = {
    "paper": [_EXPERIMENTS_DIRECTORY / "paper.yaml"],
    "ablations": ["sweeps/ablations", "cpu"],
    "plus_ablation": ["sweeps/plus_ablation", "small_resnet"],
    "long_selection": ["long", _EXPERIMENTS_DIRECTORY / "long_selection.yaml"],
}
"""The config files of each experiment's sweep."""


def main(argv: Sequence[str]) -> int:
    return report_errors(lambda: _run_command(argv))


def _run_command(argv: Sequence[str]) -> None:
    overrides = vars(_build_parser().parse_args(argv))
    name, config_files = overrides.pop("experiment"), overrides.pop("config")
    runs_directory, results_directory = overrides.pop("out"), overrides.pop("results")
    shard = overrides.pop("shard")

    # These import JAX, which --help does not need.
    from reproduce.cone_tables import print_cone_table
    from reproduce.experiment import run_experiment
    from reproduce.matching import RecordMatcher
    from reproduce.tables import print_accuracy_tables

    print_tables: Callable[[dict[Config, Any]], None]
    if name in CONE_EXPERIMENTS:
        plans = plan_cone_experiment(name, config_files, overrides)
        plan, print_tables = concatenate_plans(plans), partial(print_cone_table, name, plans)
        directory_name = "cone"  # One for all of them: the ablation reuses the main table's runs.
    else:
        plan = plan_sweep([*EXPERIMENTS[name], *config_files], overrides)
        print_tables, directory_name = print_accuracy_tables, name

    matcher = RecordMatcher()
    if not results_directory:
        # Runs with other settings or data stay apart from the committed records.
        is_trial = changes_settings(config_files, overrides) or not all(
            map(matcher.has_published_data, plan.configs)
        )
        results_directory = Path("results", "trials" if is_trial else directory_name)
    runs_directory = runs_directory or Path("runs", directory_name)
    run_experiment(plan, shard, runs_directory, results_directory, matcher, print_tables)


def changes_settings(config_files: Sequence[str], overrides: Collection[str]) -> bool:
    """Return whether the user's config files or keys can change an experiment's weights."""
    return bool(config_files) or any(
        affects_weights(key) and not is_in_section(key, "sweep") for key in overrides
    )


def _build_parser() -> Parser:
    parser = Parser(
        prog="python -m reproduce",
        usage="%(prog)s EXPERIMENT [--config CONFIG ...] [--KEY VALUE ...]",
        description="Train an experiment's missing runs, record them, and print its table.",
    )
    add = parser.add_argument
    add("experiment", choices=[*EXPERIMENTS, *CONE_EXPERIMENTS])
    add("--config", action="append", default=[], help="A config that overrides every run's.")
    add("--out", type=parse_path, help="The parent of the runs. Default: runs/EXPERIMENT.")
    add(
        "--results",
        type=parse_path,
        help="The parent of the records. Default: a directory in results/.",
    )
    add("--shard", metavar="I/N", default="0/1", help="Do every Nth run from the Ith, from 0.")
    for key in ("methods", "seeds", "suites"):
        add(f"--sweep.{key}", metavar="LIST", default=argparse.SUPPRESS, help="Replaces the list.")
    add_config_keys(parser, omit=("out", "name", "frontend.kind"))
    return parser
