"""Expands sweep files and flags into a list of configs."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.keys import KIND_KEY, get_config_fields
from gcart_jax.config.layer_order import sort_layers
from gcart_jax.config.layers import Layer, build_configs, get_values, merge_layers
from gcart_jax.config.loading import find_config, list_built_in_configs, read_layer
from gcart_jax.config.registry import FILE_SUITE, SUITES
from gcart_jax.config.schema import ClassifierConfig, Config, flatten_config, is_in_section
from gcart_jax.errors import ConfigError, wrap_errors

MAX_RUNS = 10_000
_LIST_KEYS = ("sweep.methods", "sweep.seeds", "sweep.suites")
_GRID_KEY = "sweep.grid"
_CIFAR10C_KEY = "sweep.cifar10c"
Values = dict[str, Any]


@dataclass(frozen=True)
class SweepPlan:
    """A sweep's distinct configs in seed order, their labels, and the suites to evaluate."""

    configs: tuple[Config, ...]
    labels: tuple[str, ...]
    suites: tuple[str, ...]
    cifar10c_source: str | None = None

    def shard(self, text: str) -> "SweepPlan":
        """Return the plan of runs I, I + N, ... for the `text` "I/N", with I from 0."""
        index, _, count = text.partition("/")
        if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
            raise ConfigError(f"--shard must be I/N, with I from 0 to N - 1, got {text!r}.")
        return self.take(range(int(index), len(self.configs), int(count)))

    def take(self, indices: Sequence[int]) -> "SweepPlan":
        """Return the plan of the runs at `indices`, in that order."""
        configs = tuple(self.configs[index] for index in indices)
        return replace(self, configs=configs, labels=tuple(self.labels[index] for index in indices))


def plan_sweep(files: Sequence[str | Path], flags: Mapping[str, Any]) -> SweepPlan:
    """Build the config of every run of a sweep.

    Each run merges, in order: its method, `files`, its grid point, its seed, and `flags`.

    Args:
        files: Paths or built-in configs' names. At least one sets `sweep.methods`, unless
            `flags` does.
        flags: Values by dotted key, including `sweep` keys.

    Returns:
        The plan, without duplicate configs.

    Raises:
        ConfigError: If a sweep key or a run's config is invalid, or there are over `MAX_RUNS` runs.
    """
    file_layers: list[Layer] = []
    sweep: Values = {}
    grids: list[Values] = [{}]
    grid_source = _GRID_KEY
    for file in files:
        layer = read_layer(file)
        values = dict(layer.values)
        grid_values = _pop_section(values, _GRID_KEY)
        if grid_values:
            grids = _parse_grids(grid_values)
            grid_source = f"{_GRID_KEY} in {file}"
        sweep |= _resolve_method_paths(find_config(file), _pop_section(values, "sweep"))
        # A sweep file is not a recipe, so it keeps its position among the user's files.
        is_built_in = layer.is_built_in and values.keys() == layer.values.keys()
        file_layers.append(replace(layer, values=values, is_built_in=is_built_in))
    file_layers = sort_layers(file_layers)
    flags = dict(flags)
    file_values = get_values(merge_layers(file_layers))
    sweep |= {
        key: _parse_list_flag(key, text) for key, text in _pop_section(flags, "sweep").items()
    }
    _validate_sweep(sweep, file_values, grids, flags)

    methods = [_read_method(name) for name in _get_list(sweep, "sweep.methods", [])]
    seeds = _get_list(sweep, "sweep.seeds", [file_values.get("seed", Config.seed)])
    run_count = (
        len(methods) * len(seeds) * sum(math.prod(map(len, grid.values())) for grid in grids)
    )
    if run_count > MAX_RUNS:
        raise ConfigError(f"The sweep has {run_count:,} runs, and the limit is {MAX_RUNS:,}.")
    points = [
        Layer(point, grid_source, frozenset(point), is_grid_point=True)
        for grid in grids
        for point in _iterate_grid_points(grid)
    ]
    flag_layer = Layer.from_flags(flags)
    # A front-end's key applies to the methods that have it, and at least one must have it.
    known_keys = {key for method in methods for key in _get_frontend_keys(method)}
    layer_stacks = []
    for seed, method in itertools.product(seeds, methods):
        other_method_keys = known_keys - _get_frontend_keys(method)
        for point in points:
            overrides = [*file_layers, point, Layer({"seed": seed}), flag_layer]
            layer_stacks.append(
                [method, *(layer.drop_keys(other_method_keys) for layer in overrides)]
            )
    configs = build_configs(layer_stacks)
    suites = dict.fromkeys(["paper", *_get_list(sweep, "sweep.suites", ["paper"])])
    for suite in suites:
        if suite != FILE_SUITE and not SUITES.has(suite):
            choices = ", ".join([*SUITES, FILE_SUITE])
            raise ConfigError(f"sweep.suites takes {choices}, got {suite!r}.")
    cifar10c_source = sweep.get(_CIFAR10C_KEY)
    if cifar10c_source and isinstance(cifar10c_source, str):
        suites[FILE_SUITE] = None
    elif cifar10c_source or FILE_SUITE in suites:
        raise ConfigError(f"{FILE_SUITE} needs the directory of its files as {_CIFAR10C_KEY}.")
    distinct = tuple(dict.fromkeys(configs))
    return SweepPlan(distinct, _build_labels(distinct), tuple(suites), cifar10c_source)


def _read_method(name: str) -> Layer:
    if name not in list_built_in_configs() and not Path(name).is_file() and FRONTENDS.has(name):
        return Layer({"name": name, KIND_KEY: name}, name)
    with wrap_errors("sweep.methods", ConfigError, hint="A plug-in's kind needs its --plugin."):
        find_config(name)
    method = read_layer(name)
    if not any(is_in_section(key, "name", "frontend") for key in method.values):
        raise ConfigError(f"{name} sets no name or frontend key, so it cannot be in sweep.methods.")
    if "out" in method.values:
        raise ConfigError(f"{name} sets out, but in a sweep each run needs its own directory.")
    return method


def _build_labels(configs: Sequence[Config]) -> tuple[str, ...]:
    """Label each run with its name, its seed, and the keys that vary among runs of that name."""
    runs = [dict(flatten_config(config.to_dict())) for config in configs]
    first_run_by_name: dict[str, Values] = {}
    varied_keys: dict[str, set[str]] = {}
    for run in runs:
        reference = first_run_by_name.setdefault(run["name"], run)
        differing = (key for key, value in run.items() if reference.get(key, value) != value)
        varied_keys.setdefault(run["name"], {"seed"}).update(differing)
    return tuple(
        " ".join(
            [run["name"], *(f"{key}={run[key]}" for key in run if key in varied_keys[run["name"]])]
        )
        for run in runs
    )


def _pop_section(layer: Values, section: str) -> Values:
    """Remove a section's keys from the layer, and return them."""
    keys = [key for key in layer if f"{key}.".startswith(f"{section}.")]
    return {key: layer.pop(key) for key in keys}


def _resolve_method_paths(path: Path, sweep: Values) -> Values:
    """Resolve each of `sweep.methods` relative to the sweep file `path`, if it exists there."""
    if "sweep.methods" in sweep:
        names = _get_list(sweep, "sweep.methods", [])
        sweep["sweep.methods"] = [
            str(path.parent / name) if (path.parent / name).is_file() else name for name in names
        ]
    return sweep


def _parse_list_flag(key: str, text: Any) -> Any:
    with wrap_errors(f"Cannot read --{key}", yaml.YAMLError):
        is_yaml = isinstance(text, str) and key != _CIFAR10C_KEY
        return yaml.load(text, yaml.BaseLoader) if is_yaml else text


def _get_list(sweep: Values, key: str, default: list[Any]) -> list[Any]:
    raw_value = sweep.get(key, default)
    values = raw_value if isinstance(raw_value, list) else [raw_value]
    if not values or not all(isinstance(value, str | int) and value != "" for value in values):
        raise ConfigError(f"{key} must be a list in square brackets, with at least one entry.")
    return values


def _parse_grids(keys: Values) -> list[Values]:
    """Parse `sweep.grid`, which is one grid or a list of grids that run in sequence."""
    raw_value = keys.get(
        _GRID_KEY, [{key.removeprefix(f"{_GRID_KEY}."): keys[key] for key in keys}]
    )
    if (
        not raw_value
        or not isinstance(raw_value, list)
        or not all(isinstance(grid, dict) for grid in raw_value)
    ):
        raise ConfigError(
            f"{_GRID_KEY} must contain `key: [values]` lines, or a list of such grids."
        )
    grids = [dict(flatten_config(grid)) for grid in raw_value]
    for key, values in (item for grid in grids for item in grid.items()):
        if not isinstance(values, list) or not values:
            raise ConfigError(
                f"{key} in {_GRID_KEY} must be a list of values, got {values!r:.100}."
            )
    return grids


def _iterate_grid_points(grid: Values) -> Iterator[Values]:
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _validate_sweep(sweep: Values, file_values: Values, grids: list[Values], flags: Values) -> None:
    keys = (*_LIST_KEYS, _CIFAR10C_KEY)
    unknown = sweep.keys() - set(keys)
    if unknown:
        raise ConfigError(
            f"Unknown key {min(unknown)!r}. Sweep keys: {', '.join(keys)}, {_GRID_KEY}."
        )
    if "sweep.methods" not in sweep:
        raise ConfigError(
            "No --config sets sweep.methods. Pass a sweep file, such as sweeps/paper."
        )
    grid_keys = {key for grid in grids for key in grid}
    for key in (KIND_KEY, "name", "out"):
        if key in file_values or key in flags or key in grid_keys:
            raise ConfigError(f"A sweep cannot set {key}: sweep.methods and --out determine it.")
    if "seed" in grid_keys:
        raise ConfigError(f"List the seeds in sweep.seeds, not in {_GRID_KEY}.")


def _get_frontend_keys(method: Layer) -> set[str]:
    return {
        key
        for key in get_config_fields(ClassifierConfig, method.values)
        if is_in_section(key, "frontend")
    }
