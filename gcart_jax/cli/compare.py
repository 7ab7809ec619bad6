"""`gcart compare`."""

from typing import Any

from gcart_jax.cli.arguments import Parser, parse_path
from gcart_jax.cli.help_texts import METHOD_HELP
from gcart_jax.cli.model_arguments import add_model_arguments, pop_model_spec
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.methods import list_built_in_weights
from gcart_jax.config.registry import FILE_SUITE, SUITES
from gcart_jax.config.requests import CompareConfig
from gcart_jax.errors import ConfigError


def add_arguments(parser: Parser) -> None:
    default_methods = [*list_built_in_weights(), "auto_levels"]
    add_model_arguments(parser, required=True)
    add = parser.add_argument
    add(
        "--data.source",
        metavar="S",
        required=True,
        help="A labeled dataset, or a directory of unlabeled images.",
    )
    add(
        "--data.split",
        choices=("test", "validation"),
        default="test",
        help="The split of --data.source. Default: test.",
    )
    add(
        "--data.test_limit",
        metavar="N",
        type=int,
        help="Maximum number of evaluated images. "
        "Default: from 250 at 224x224 to 2,000 at small sizes.",
    )
    add(
        "--no_labels",
        action="store_true",
        help="Measure agreement with the model's predictions on clean images, not accuracy.",
    )
    add(
        "--methods",
        metavar="NAME",
        nargs="+",
        default=default_methods,
        help=f"The front-ends to compare. Each is as follows. {METHOD_HELP} "
        f"Default: {' '.join(default_methods)}.",
    )
    add("--suite", default="camera", help=f"One of {', '.join(SUITES)}. Default: camera.")
    add(
        "--severities",
        metavar="N",
        nargs="+",
        type=int,
        default=(),
        help="Severities applied to every image. Default: all for a small dataset, and otherwise "
        "one per image.",
    )
    add("--batch_size", metavar="N", type=int, help="Images per batch.")
    add(
        "--out",
        type=parse_path,
        help="The result file. An HTML page is written beside it. Default: comparison.json, or if "
        "that exists, comparison-2.json and so on.",
    )
    add("--overwrite", action="store_true", help="Replace an existing result and its page.")


def run(arguments: dict[str, Any]) -> None:
    if arguments["suite"] == FILE_SUITE:
        raise ConfigError(f"compare corrupts your own images, so --suite cannot be {FILE_SUITE}.")
    config = CompareConfig(
        model=pop_model_spec(arguments),
        data=EvalConfig(
            suite=arguments["suite"],
            source=arguments["data.source"],
            split=arguments["data.split"],
            limit=arguments["data.test_limit"],
            batch_size=arguments["batch_size"],
        ),
        methods=tuple(dict.fromkeys(arguments["methods"])),
        severities=tuple(sorted(set(arguments["severities"]))),
        no_labels=arguments["no_labels"],
    )

    from gcart_jax.cli.tables import format_table
    from gcart_jax.cli.terminal import ProgressBar, prepare_process
    from gcart_jax.compare.comparison import Comparison
    from gcart_jax.reports.comparison import (
        build_score_table,
        describe_comparison,
        resolve_output_path,
        save_comparison,
    )

    prepare_process()
    resolve_output_path(arguments["out"], arguments["overwrite"])
    comparison = Comparison.open(config)
    with ProgressBar() as bar:
        result = comparison.run(bar.show_evaluation)
    scores = build_score_table(result)
    print(
        *describe_comparison(result),
        format_table([scores.header, *scores.rows]),
        result["verdict"],
        sep="\n",
    )
    # Resolved again, since another process may have saved a result during the comparison.
    out = resolve_output_path(arguments["out"], arguments["overwrite"])
    save_comparison(comparison, result, out)
    print(f"Saved in {out} and {out.with_suffix('.html')}")
