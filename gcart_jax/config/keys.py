"""Lists the dotted config keys, and converts their values to a validated `Config`."""

import argparse
import dataclasses
import functools
import typing
from collections.abc import Mapping
from typing import Any

import jsonargparse

from gcart_jax.config.backbones import BACKBONES
from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.registry import Registry
from gcart_jax.config.schema import ClassifierConfig, Config, flatten_config
from gcart_jax.config.settings import SettingError, Settings
from gcart_jax.errors import ConfigError

KIND_KEY = "frontend.kind"
_LAZY_TASKS = {"enhance": "enhancer:EnhancerConfig", "adapt": "adaptation:AdaptConfig"}
TASKS: Registry[type[Config]] = Registry("task", {"classify": ClassifierConfig, **_LAZY_TASKS})
COMPONENT_REGISTRIES: dict[str, Registry[Any]] = {"frontend": FRONTENDS, "backbone": BACKBONES}
DEFAULT_KINDS = {KIND_KEY: "gcart", "backbone.kind": "resnet"}
FieldsByKey = dict[str, dataclasses.Field[Any]]


def get_config_fields(
    section: type[Settings], kinds: Mapping[str, Any] = DEFAULT_KINDS, prefix: str = ""
) -> FieldsByKey:
    """Return the dataclass field of every dotted key in `section`, for the given `kinds`."""
    keys: FieldsByKey = {}
    for field in dataclasses.fields(section):
        subsection = _get_section_class(field, kinds, prefix)
        key = prefix + field.name
        keys |= get_config_fields(subsection, kinds, f"{key}.") if subsection else {key: field}
    return keys


def get_non_default_values(config: Config) -> dict[str, Any]:
    """Return the values that differ from their defaults, by dotted key."""
    values = dict(flatten_config(config.to_dict()))
    fields = get_config_fields(type(config), values).items()
    defaults = {key: field.default for key, field in fields}
    defaults |= {"task": ClassifierConfig.task, **DEFAULT_KINDS}
    return {key: value for key, value in values.items() if value != defaults[key]}


def build_config(values: Mapping[str, Any], is_stored: bool = False) -> Config:
    """Build a validated config from values by dotted key, which may be strings as in flags.

    The other task's keys are rejected, unless they have their defaults or `is_stored` is true.
    """
    values = dict(values)
    task_name = str(values.pop("task", ClassifierConfig.task))
    if task_name not in TASKS:
        raise ConfigError(f"task must be one of {', '.join(TASKS)}, got {task_name!r}.")
    task = TASKS[task_name]
    kinds = {key: values.pop(key, default) for key, default in DEFAULT_KINDS.items()}
    fields = get_config_fields(task, kinds)
    converted = {"name": kinds[KIND_KEY]}
    for key, value in values.items():
        if key in fields:
            converted[key] = _convert_value(key, value, fields[key].type)
            continue
        field = get_config_fields(_get_other_task(task, key), kinds).get(key)
        if field is None:
            from gcart_jax.config.key_errors import describe_unknown_key

            raise ConfigError(describe_unknown_key(key, [*fields, *kinds, "task"], kinds))
        if not is_stored and _convert_value(key, value, field.type) != field.default:
            raise ConfigError(_describe_other_task_key(key, task))
    if task_name == "enhance" and kinds["backbone.kind"] != DEFAULT_KINDS["backbone.kind"]:
        raise ConfigError(_describe_other_task_key("backbone.kind", task))
    return typing.cast(Config, _build_section(task, converted, kinds))


def explain_unused_key(config: Config, key: str) -> str | None:
    """Return a sentence that names the unmet condition of `key`, or None if it has an effect."""
    section_name, _, name = key.rpartition(".")
    section = getattr(config, section_name, None) if section_name else config
    if section is None or not hasattr(section, name) or key.startswith(config.unused_prefixes):
        return _describe_other_task_key(key, type(config))
    for condition in section.get_conditions(name):
        if not condition.is_satisfied(config):
            return f"{key} has no effect unless {condition.description}."
    return None


def _get_other_task(task: type[Config], key: str) -> type[Config]:
    default_name = "enhance" if task is ClassifierConfig else "classify"
    return TASKS["adapt" if key.startswith("adapt.") else default_name]


def _describe_other_task_key(key: str, task: type[Config]) -> str:
    other_model = _get_other_task(task, key).model_description
    return f"{key} is for {other_model}, and this config trains {task.model_description}."


def _get_section_class(
    field: dataclasses.Field[Any], kinds: Mapping[str, Any], prefix: str
) -> type[Settings] | None:
    if not prefix and field.name in COMPONENT_REGISTRIES:
        key = f"{field.name}.kind"
        return COMPONENT_REGISTRIES[field.name].find(kinds.get(key, DEFAULT_KINDS[key]))
    return typing.cast(type[Settings], field.type) if dataclasses.is_dataclass(field.type) else None


def _build_section(
    section: type[Settings], values: Mapping[str, Any], kinds: Mapping[str, Any], prefix: str = ""
) -> Settings:
    arguments: dict[str, Any] = {}
    for field in dataclasses.fields(section):
        key = prefix + field.name
        subsection = _get_section_class(field, kinds, prefix)
        if subsection:
            arguments[field.name] = _build_section(subsection, values, kinds, f"{key}.")
        elif key in values:
            arguments[field.name] = values[key]
    try:
        return section(**arguments)
    except SettingError as error:
        raise ConfigError(f"{prefix}{error}") from error


def _convert_value(key: str, value: Any, annotation: Any) -> Any:
    if annotation == str | None and isinstance(value, str) and value != "null":
        return value  # Parsed as YAML, a directory named "#1" would be a comment, and so null.
    try:
        return _parse_value(_CacheKey(repr(value), value), annotation)
    except argparse.ArgumentError as error:
        from gcart_jax.config.key_errors import describe_type

        expected = describe_type(annotation)
        raise ConfigError(f"{key} must be {expected}, got {value!r:.100}.") from error


@dataclasses.dataclass(frozen=True)
class _CacheKey:
    """Makes a value hashable by its `repr`, since it may be a list."""

    text: str
    value: Any = dataclasses.field(compare=False)


@functools.lru_cache(4096)
def _parse_value(cache_key: _CacheKey, annotation: Any) -> Any:
    """Cached, since parsing is slow and a sweep repeats the same values thousands of times."""
    return _get_parser(annotation).parse_object({"value": cache_key.value}).value


@functools.cache
def _get_parser(annotation: Any) -> jsonargparse.ArgumentParser:
    parser = jsonargparse.ArgumentParser(exit_on_error=False)
    parser.add_argument("--value", type=annotation)
    return parser
