"""`gcart sweep`."""

import argparse
from pathlib import Path
from typing import Any

from gcart_jax.cli.arguments import Parser, add_config_keys
from gcart_jax.config.loading import list_built_in_configs
from gcart_jax.config.sweeps import plan_sweep
from gcart_jax.errors import ConfigError


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s --config SWEEP [--config CONFIG ...] --out DIR [--KEY VALUE ...]"
    add = parser.add_argument
    add(
        "--config",
        action="append",
        required=True,
        help=f"A sweep file, or one of {', '.join(list_built_in_configs('sweeps'))}. "
        "Further configs, such as cpu, override every run's keys.",
    )
    add("--out", metavar="DIR", type=Path, help="The parent of the run directories.")
    add(
        "--shard",
        metavar="I/N",
        default="0/1",
        help="Train only runs I, I + N, ..., with I from 0.",
    )
    add("--list", action="store_true", help="Print the runs without training them.")
    for key, example in (("methods", "[gcart, he]"), ("seeds", "[42, 43]"), ("suites", "[camera]")):
        help_text = f"Overrides the sweep file's list, as in '{example}'."
        add(f"--sweep.{key}", metavar="LIST", default=argparse.SUPPRESS, help=help_text)
    add(
        "--sweep.cifar10c",
        metavar="DIR",
        default=argparse.SUPPRESS,
        help="The directory of CIFAR-10-C's files. Adds the cifar10c suite.",
    )
    add_config_keys(parser, omit=("out", "name", "frontend.kind"))


def run(arguments: dict[str, Any]) -> None:
    files, out, shard, list_only = map(arguments.pop, ("config", "out", "shard", "list"))
    plan = plan_sweep(files, arguments).shard(shard)
    if list_only:
        print(*plan.labels, f"{len(plan.configs)} run{'s' * (len(plan.configs) != 1)}", sep="\n")
        return
    if out is None:
        raise ConfigError("--out, the parent of the run directories, is required without --list.")

    from gcart_jax.cli.tables import print_run_result
    from gcart_jax.cli.terminal import ProgressBar, prepare_process
    from gcart_jax.workflows.training import run_sweep

    prepare_process()
    out = out.expanduser()
    with ProgressBar() as bar:
        for scored_run in run_sweep(plan, out, bar.show_training, bar.show_evaluation):
            print_run_result(*scored_run)
    print(f"\nAll {len(plan.configs)} runs are finished. Next: gcart report {out} --out REPORT")
