"""Dispatches to a subcommand, and reports each expected failure as one line and an exit status."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from gcart_jax.cli.arguments import Parser
from gcart_jax.config.registry import load_installed_plugins
from gcart_jax.errors import describe_failure

_COMMANDS = {
    "train": "Train and evaluate a classifier, or train an enhancer. Resumes an interrupted run.",
    "eval": "Evaluate a classifier on clean and corrupted images, or an enhancer on photos.",
    "compare": "Measure whether a front-end improves your model's accuracy on your images.",
    "adapt": "Fine-tune a trained classifier for night, on daytime photos. Needs no labels.",
    "sweep": "Train and evaluate methods x seeds x a grid of keys. Resumes an interrupted sweep.",
    "report": "Generate tables, plots and an HTML page from a directory of runs.",
    "enhance": "Correct the lighting of a photo, a video, or each one in a directory tree.",
    "predict": "Print the most probable classes of image files, with their probabilities.",
    "export": "Export a run or a front-end as ONNX, timm, weights, a .cube table or a compact run.",
}
"""The description of each subcommand. Its module in this package has the same name."""
_PLUGIN_HELP = "A Python file to load first. It may register front-ends, backbones, suites, models."


def main(argv: Sequence[str] | None = None) -> int:
    """Run a `gcart` command. This configures logging and JAX's compilation cache for the process.

    Args:
        argv: The subcommand and its arguments, or None for `sys.argv[1:]`.

    Returns:
        The exit status: 0 on success, 1 after an error message, or 128 + N after signal N.

    Raises:
        SystemExit: After `--help` is printed.
    """
    return report_errors(lambda: _run_command(sys.argv[1:] if argv is None else argv))


def report_errors(run_command: Callable[[], None]) -> int:
    """Call `run_command`, print an expected failure as one line, and return the exit status."""
    try:
        run_command()
    except KeyboardInterrupt as interruption:
        sys.unraisablehook = lambda _: None  # Partly constructed objects raise in `__del__`.
        signal_number = interruption.args[0] if interruption.args else signal.SIGINT
        return _print_error("Interrupted. Run the same command to resume.", 128 + signal_number)
    except BrokenPipeError:  # The reader of stdout, such as `head`, has exited.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        errors = error.exceptions if isinstance(error, ExceptionGroup) else [error]
        messages = list(map(describe_failure, errors))
        if None in messages:
            raise
        return _print_error("\nerror: ".join(map(str, messages)))
    return 0


def _run_command(argv: Sequence[str]) -> None:
    _load_plugins(argv)
    selected_name = next((argument for argument in argv if argument in _COMMANDS), None)
    parser = Parser(prog="gcart", description="Classifiers and photo enhancers for low light.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, description in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=description, description=description)
        if name == selected_name:
            subparser.argv = argv
            subparser.add_argument(
                "--plugin", metavar="FILE.py", action="append", help=_PLUGIN_HELP
            )
            command = importlib.import_module(f"{__package__}.{name}")
            command.add_arguments(subparser)
    arguments = vars(parser.parse_args(argv))
    del arguments["command"], arguments["plugin"]
    command.run(arguments)


def _load_plugins(argv: Sequence[str]) -> None:
    """Load plug-ins before the parser is built, since their settings become flags."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", action="append", nargs="?", default=[])
    load_installed_plugins()
    for file in filter(None, parser.parse_known_args(argv)[0].plugin):
        from gcart_jax.config.plugins import load_plugin

        load_plugin(Path(file).expanduser())


def _print_error(message: str, status: int = 1) -> int:
    print("error:", message, file=sys.stderr, flush=True)
    if "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        os._exit(status)  # A normal exit would block for minutes on the other processes.
    return status
