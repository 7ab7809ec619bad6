"""`gcart train`."""

from typing import Any

from gcart_jax.cli.arguments import (
    Parser,
    add_config_keys,
    add_distributed_arguments,
    pop_distributed_options,
)
from gcart_jax.config.loading import list_built_in_configs, load_config


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s --config CONFIG [--config CONFIG ...] [--KEY VALUE ...]"
    parser.add_argument(
        "--config",
        action="append",
        required=True,
        help=f"A YAML file, or one of {', '.join(list_built_in_configs())}. "
        "Later configs override earlier ones, and flags override all configs.",
    )
    add_distributed_arguments(parser)
    add_config_keys(parser)


def run(arguments: dict[str, Any]) -> None:
    distributed_options = pop_distributed_options(arguments)
    config = load_config(arguments.pop("config"), overrides=arguments)

    from gcart_jax.cli.tables import print_run_result
    from gcart_jax.cli.terminal import ProgressBar, prepare_process
    from gcart_jax.workflows.training import train_and_score

    prepare_process(distributed_options)
    with ProgressBar() as bar:
        for scored_run in train_and_score(config, bar.show_training, bar.show_evaluation):
            print_run_result(*scored_run)
