"""Merges layers of config keys, and rejects the user's keys that have no effect."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gcart_jax.config.keys import DEFAULT_KINDS, KIND_KEY, build_config, explain_unused_key
from gcart_jax.config.schema import METHOD_SECTIONS, Config, TrainConfig, is_in_section
from gcart_jax.errors import ConfigError

_SECTIONS_OF_KIND = {KIND_KEY: ["name", "frontend", "transfer"], "backbone.kind": ["backbone"]}
_RATE_KEY = "train.learning_rate"
OPTIMIZER_KEY = "train.optimiser"
PRETRAINED_KEY = "backbone.pretrained"


@dataclass(frozen=True)
class Layer:
    """The values that one config file, one grid point or the flags set, by dotted key."""

    values: Mapping[str, Any]
    source: str | None = None
    """The file's name in messages, or None for flags."""
    explicit_keys: frozenset[str] = frozenset()
    """The keys that the user set. Each must have an effect."""
    is_built_in: bool = False
    is_grid_point: bool = False
    recorded_values: Mapping[str, Any] = field(default_factory=dict)
    """For a run's config.yaml, which the user may have edited, the values in its run.json."""

    @classmethod
    def from_flags(cls, values: Mapping[str, Any]) -> "Layer":
        return cls(values, explicit_keys=frozenset(values))

    @property
    def is_method(self) -> bool:
        return {"name", KIND_KEY} <= self.values.keys()

    @property
    def is_recipe(self) -> bool:
        return not any(is_in_section(key, "name", "frontend", "transfer") for key in self.values)

    def drop_keys(self, keys: Collection[str]) -> "Layer":
        values = {key: value for key, value in self.values.items() if key not in keys}
        return replace(self, values=values)


LayersByKey = dict[str, Layer]
"""For each key, the layer whose value applies."""


def merge_layers(layers: Iterable[Layer]) -> LayersByKey:
    """Merge `layers` in order. Replacing a method or a `kind` drops the previous one's keys."""
    origins: LayersByKey = {}
    has_method = False
    for layer in layers:
        dropped_sections = list(METHOD_SECTIONS) if has_method and layer.is_method else []
        for key, default in DEFAULT_KINDS.items():
            kind = origins[key].values[key] if key in origins else default
            if layer.values.get(key, kind) != kind:
                dropped_sections += _SECTIONS_OF_KIND[key]
        if dropped_sections:
            origins = {
                key: origins[key] for key in origins if not is_in_section(key, *dropped_sections)
            }
        if not _is_null(layer.values.get(PRETRAINED_KEY)):  # It overrides an earlier architecture.
            for key in [key for key in origins if is_in_section(key, "backbone")]:
                origins[key] = replace(origins[key], explicit_keys=frozenset())
        origins |= dict.fromkeys(layer.values, layer)
        has_method |= layer.is_method
    return origins


def get_values(origins: LayersByKey) -> dict[str, Any]:
    return {key: layer.values[key] for key, layer in origins.items()}


def build_configs(layer_stacks: Iterable[Sequence[Layer]]) -> list[Config]:
    """Build the config of each run of one command.

    Args:
        layer_stacks: For each run, its layers in merge order.

    Returns:
        A config for each run. A grid's key is left out of the runs on which it has no effect, so
        those runs have equal configs.

    Raises:
        ConfigError: If a config is invalid, an explicit key has no effect on any run, or a run's
            learning rate was chosen for another optimizer.
    """
    runs: list[tuple[Config, LayersByKey]] = []
    used: set[tuple[str | None, str]] = set()
    unused: dict[tuple[str | None, str], str] = {}
    for layers in layer_stacks:
        origins = merge_layers(layers)
        config = build_config(get_values(origins))
        unused_grid_keys = set()
        for key, layer in origins.items():
            if key not in layer.explicit_keys or _is_null(layer.values[key]):
                continue
            reason = explain_unused_key(config, key)
            if reason:
                unused.setdefault((layer.source, key), reason)
                if layer.is_grid_point:
                    unused_grid_keys.add(key)
            else:
                used.add((layer.source, key))
        if unused_grid_keys:
            origins = merge_layers(
                layer.drop_keys(unused_grid_keys) if layer.is_grid_point else layer
                for layer in layers
            )
            config = build_config(get_values(origins))
        runs.append((config, origins))
    messages = [
        f"{reason} Remove {f'it from {source}' if source else f'--{key}'}."
        for (source, key), reason in unused.items()
        if (source, key) not in used
    ]
    if messages:
        raise ConfigError(" ".join(messages))
    for config, origins in runs:
        _check_learning_rate(config, origins.get(_RATE_KEY))
    return [config for config, _ in runs]


def _check_learning_rate(config: Config, layer: Layer | None) -> None:
    """Reject a rate that `layer`, or the default if that is None, sets for another optimizer."""
    optimizer = config.train.optimiser
    is_explicit_rate = layer is not None and _RATE_KEY in layer.explicit_keys
    implied_optimizer = optimizer if is_explicit_rate else TrainConfig.optimiser
    rate_optimizer = (layer.values if layer else {}).get(OPTIMIZER_KEY, implied_optimizer)
    if (
        layer
        and not is_explicit_rate
        and layer.recorded_values.get(_RATE_KEY) == config.train.learning_rate
    ):
        rate_optimizer = layer.recorded_values.get(OPTIMIZER_KEY, rate_optimizer)
    is_same_scale = rate_optimizer == optimizer or all(
        name in ("adam", "adamw") for name in (rate_optimizer, optimizer)
    )
    if not is_same_scale and not explain_unused_key(config, _RATE_KEY):
        raise ConfigError(
            f"{OPTIMIZER_KEY} is {optimizer}, but {_RATE_KEY} {config.train.learning_rate:g} is "
            f"{f'from {layer.source}' if layer else 'the default'}, for {rate_optimizer}. "
            f"Set a rate for {optimizer} with --{_RATE_KEY}."
        )


def _is_null(value: object) -> bool:
    return value is None or value == "null"
