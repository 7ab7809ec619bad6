"""Finds, reads and writes YAML config files."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from gcart_jax.config.keys import KIND_KEY, get_config_fields
from gcart_jax.config.layers import Layer, build_configs
from gcart_jax.config.schema import CheckpointConfig, Config, flatten_config
from gcart_jax.errors import ConfigError, wrap_errors

MAX_CONFIG_BYTES = 100_000
MAX_CONFIG_DEPTH = 16
PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_STORED_CONFIG_KEYS = {
    "name",
    "seed",
    KIND_KEY,
    *get_config_fields(CheckpointConfig, prefix="checkpoint."),
}
"""Every release writes these keys, among all others, to a run's config.yaml."""


def load_config(files: Iterable[str | Path], overrides: Mapping[str, Any] | None = None) -> Config:
    """Merge config files and overrides into a config.

    Args:
        files: Paths or built-in configs' names. Each overrides those before it.
        overrides: Values by dotted key, which override all files.

    Returns:
        The validated config.

    Raises:
        ConfigError: If a key is unknown, has an invalid value, or is the user's and has no effect.
    """
    layers = [read_layer(file) for file in files]
    if len(layers) > 1:
        from gcart_jax.config.layer_order import sort_layers

        layers = sort_layers(layers)
    return build_configs([[*layers, Layer.from_flags(overrides or {})]])[0]


def read_layer(file: str | Path) -> Layer:
    """Read a config file, and mark the keys that the user set.

    Args:
        file: A path, or a built-in config's name.

    Returns:
        The layer. A built-in config, or a copy of one, has no explicit keys.

    Raises:
        ConfigError: If the file is missing, empty or not valid YAML.
    """
    path = find_config(file)
    values = read_config(path)
    if path in _find_built_in_paths() or values in read_built_in_configs():
        return Layer(values, str(file), is_built_in=True)
    if not values.keys() >= _STORED_CONFIG_KEYS:
        return Layer(values, str(file), frozenset(values))
    from gcart_jax.config.stored_config import build_stored_layer

    return build_stored_layer(values, path, str(file))


def _find_built_in_paths() -> list[Path]:
    return [*list_built_in_configs().values(), *list_built_in_configs("sweeps").values()]


@functools.cache
def read_built_in_configs() -> list[dict[str, Any]]:
    return [read_config(path) for path in _find_built_in_paths()]


def list_built_in_runs() -> dict[str, Path]:
    return {
        path.parent.name: path.parent
        for path in sorted(PACKAGE_DIRECTORY.glob("weights/*/run.json"))
    }


def format_config(config: Config) -> str:
    return yaml.safe_dump(config.to_dict(), sort_keys=False, allow_unicode=True)


def list_built_in_configs(subdirectory: str = "") -> dict[str, Path]:
    """Return the built-in configs' paths by name. A wheel has them inside the package."""
    candidates = (PACKAGE_DIRECTORY / "configs", PACKAGE_DIRECTORY.parent / "configs")
    directory = next(filter(Path.is_dir, candidates))
    paths = sorted((directory / subdirectory).glob("*.yaml"))
    return {Path(subdirectory, path.stem).as_posix(): path for path in paths}


def find_config(file: str | Path) -> Path:
    """Return the path of a built-in config's name or a file. ./NAME always refers to a file."""
    path = Path(file).expanduser()
    built_in_paths = list_built_in_configs() | list_built_in_configs("sweeps")
    if str(file) in built_in_paths and isinstance(file, str):
        return built_in_paths[file]
    if path.exists() and not path.is_dir():
        return path
    raise ConfigError(
        f"{file} is neither a file nor a built-in config ({', '.join(built_in_paths)})."
    )


def read_config(path: Path) -> dict[str, Any]:
    """Return a YAML file's values by dotted key, as unconverted strings."""
    with wrap_errors(f"Cannot read the config {path}", OSError, ValueError):
        with path.open("rb") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise ConfigError(f"it is larger than {MAX_CONFIG_BYTES:,} bytes")
        try:
            document = yaml.load(text, _StringLoader) or {}
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else "?"
            raise ConfigError(f"line {line}: {error.context or ''} {error.problem}") from error
        except yaml.YAMLError as error:
            raise ConfigError("it is not UTF-8 or UTF-16 text") from error
        if not isinstance(document, dict):
            raise ConfigError("it must contain `key: value` lines")
        values: dict[str, Any] = {}
        for key, value in flatten_config(document):
            if key in values:
                raise ConfigError(f"{key} is set twice")
            values[key] = value
        if not values:
            raise ConfigError("it is empty. Add `key: value` lines, or remove it from --config")
        return values


class _StringLoader(yaml.BaseLoader):
    """Loads every scalar as a string, to be converted by its key's type as a flag is."""

    _depth = 0

    def check_printable(self, data: str) -> None:
        # YAML parses a non-ASCII space as text, so its error would be on another line, or absent.
        match = re.search(r"^[ -]*(?:[\w.]+: *)?([^\S\0-\x7f])", data, re.MULTILINE)
        if match:
            line_number = data.count("\n", 0, match.start()) + 1
            raise ConfigError(
                f"line {line_number} has a no-break or other non-ASCII space "
                f"(U+{ord(match[1]):04X}). Replace it with a plain space"
            )
        super().check_printable(data)

    def construct_scalar(self, node: Any) -> str:
        is_null = node.style is None and node.value in ("~", "Null", "NULL")
        return "null" if is_null else super().construct_scalar(node)

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few lines of aliases can expand to gigabytes.
        if self.check_event(yaml.AliasEvent):
            raise ConfigError("YAML aliases (*name) are not supported")
        self._depth += 1
        if self._depth > MAX_CONFIG_DEPTH:
            raise ConfigError(f"it is nested more than {MAX_CONFIG_DEPTH} levels deep")
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen_keys = set()
        for key, _ in node.value:
            if key.value in seen_keys:
                raise ConfigError(f"line {key.start_mark.line + 1}: {key.value} is set twice")
            seen_keys.add(key.value)
        return mapping
