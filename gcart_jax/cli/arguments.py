"""The argument parser, and the flags for config keys and for multi-host jobs."""

import argparse
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from gcart_jax.config.keys import DEFAULT_KINDS, get_config_fields
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.errors import ConfigError, format_suggestion

DistributedOptions = tuple[str | None, int | None, int | None]
"""The coordinator's address, the process count and the process id. None is auto-detected."""


class Parser(argparse.ArgumentParser):
    """Raises a one-line `ConfigError` where argparse would print the usage and exit."""

    argv: Sequence[str] | None = None
    """The arguments that will be parsed, if they are known while flags are added."""

    def __init__(self, **options: Any) -> None:
        # With abbreviations, a misspelled key could match another flag.
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            flag = unknown[0].partition("=")[0]
            suggestion = format_suggestion(flag, list(self._option_string_actions))
            raise ConfigError(f"Unknown argument {flag!r}. {suggestion}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message[0].upper()}{message[1:]}. See --help.")

    def needs_only(self, keys: Iterable[str]) -> bool:
        """Return whether `argv` has no --help, and no flag beyond those added and `keys`."""
        if self.argv is None:
            return False
        flags = {argument.partition("=")[0] for argument in self.argv if argument.startswith("-")}
        known_flags = {*self._option_string_actions, *(f"--{key}" for key in keys)}
        return flags <= known_flags - {"-h", "--help"}


def parse_path(text: str) -> Path:
    """Convert a path argument, expanding `~`."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def add_config_keys(parser: Parser, omit: Collection[str] = ()) -> None:
    """Add a flag per config key, after all other flags. Unset keys are absent from the result."""
    help_texts = dict.fromkeys(["task", *DEFAULT_KINDS, *get_config_fields(ClassifierConfig)], "")
    if not parser.needs_only(help_texts):
        from gcart_jax.cli.help_texts import describe_config_keys  # It imports every config.

        help_texts = describe_config_keys()
    group = parser.add_argument_group("config keys", "The defaults are the paper's recipe.")
    for key, help_text in help_texts.items():
        if key not in omit:
            group.add_argument(f"--{key}", metavar="X", default=argparse.SUPPRESS, help=help_text)


def add_distributed_arguments(parser: Parser) -> None:
    add = parser.add_argument_group("multi-host", "Run the command on each host.").add_argument
    add("--distributed", action="store_true", help="Auto-detect the cluster, as from Slurm or MPI.")
    add("--coordinator", metavar="HOST:PORT", help="Otherwise, the address of process 0.")
    add("--processes", metavar="N", type=int, help="With --coordinator: the process count.")
    add("--process_id", metavar="I", type=int, help="With --coordinator: this process's index.")


def pop_distributed_options(arguments: dict[str, Any]) -> DistributedOptions | None:
    """Remove and validate the multi-host arguments. Return None for a single process."""
    is_distributed = arguments.pop("distributed")
    address, count, index = map(arguments.pop, ("coordinator", "processes", "process_id"))
    if (address, count, index) == (None, None, None):
        return (None, None, None) if is_distributed else None
    if None in (address, count, index):
        raise ConfigError("--coordinator, --processes and --process_id must be set together.")
    if not re.fullmatch(r".+:\d{1,5}", address):
        raise ConfigError(f"--coordinator must be HOST:PORT, got {address!r}.")
    if not 0 <= index < count:
        raise ConfigError(f"--process_id must be from 0 to --processes - 1, got {index}.")
    return address, count, index
