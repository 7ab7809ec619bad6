"""`gcart predict`."""

import json
from typing import Any

from gcart_jax.cli.arguments import Parser, parse_path
from gcart_jax.cli.help_texts import RUN_HELP
from gcart_jax.errors import ConfigError, GcartError


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "files", metavar="FILES", nargs="+", type=parse_path, help="Images, or directories of them."
    )
    add("--run", required=True, help=RUN_HELP)
    add("--top", metavar="K", type=int, default=3, help="Classes to print per image. Default: 3.")
    add("--json", action="store_true", help="Print one JSON object per image.")


def run(arguments: dict[str, Any]) -> None:
    if arguments["top"] < 1:
        raise ConfigError(f"--top must be at least 1, got {arguments['top']}.")

    from gcart_jax.cli.terminal import prepare_process
    from gcart_jax.inference.classifier import Model
    from gcart_jax.runs.resolve import read_checkpoint

    prepare_process()
    model = Model.from_checkpoint(*read_checkpoint(arguments["run"]))
    failures = []
    for file, result in model.predict_files(arguments["files"], arguments["top"]):
        if isinstance(result, GcartError):
            failures.append(result)
        elif arguments["json"]:
            print(json.dumps({"file": str(file), "probabilities": result}))
        else:
            columns = [f"{name} {probability:.1%}" for name, probability in result.items()]
            print(file, *columns, sep="\t")
    if failures:
        raise ExceptionGroup("Some images failed", failures)
