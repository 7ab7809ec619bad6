"""The list of all config keys, from which `--help` and the docs' config reference are generated."""

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from gcart_jax.config.keys import COMPONENT_REGISTRIES, DEFAULT_KINDS, TASKS, get_config_fields
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.config.settings import Settings

_TASK_HELP = (
    "What to train: classify (a classifier), enhance (a front-end alone, on photos) or adapt (a "
    "trained classifier, with gcart adapt)."
)
_KIND_HELP = {
    "frontend": "The front-end, which determines the other frontend keys.",
    "backbone": "The backbone's architecture, which determines the other backbone keys.",
}


@dataclasses.dataclass(frozen=True)
class SettingInfo:
    """The declaration of one config key.

    Attributes:
        key: The dotted key, such as "train.epochs".
        tasks: The values of `task` that accept the key.
        kinds: The values of `frontend.kind` or `backbone.kind` that have the key. Empty for the
            keys of other sections, and for `kind` itself.
        default: The value if no config or flag sets the key.
        help: The help text.
        choices: The allowed values. Empty if they are not enumerated.
        bounds: Limits by relation: "at_least", "above", "at_most" or "below". For a list, they
            apply to each item.
        conditions: Clauses that must all be true for the key to have an effect.
    """

    key: str
    tasks: tuple[str, ...]
    kinds: tuple[str, ...]
    default: object
    help: str
    choices: tuple[str, ...] = ()
    bounds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    conditions: tuple[str, ...] = ()


def list_settings(include_plugins: bool = False) -> list[SettingInfo]:
    """List every config key with its default, help text, bounds and conditions.

    Args:
        include_plugins: Whether to include the front-ends and backbones that plug-ins registered.

    Returns:
        One entry per declaration, grouped by section, with the top-level keys first. A key has
        several entries if tasks or kinds declare it differently, as for `frontend.bins`.
    """
    settings = [
        SettingInfo("task", tuple(TASKS), (), ClassifierConfig.task, _TASK_HELP, tuple(TASKS))
    ]
    for task, config_class in TASKS.items():
        for setting in _iterate_settings(config_class, task, include_plugins):
            if not setting.key.startswith(config_class.unused_prefixes):
                _merge_setting(settings, setting)
    sections = list(dict.fromkeys(_get_section(setting) for setting in settings))
    return sorted(settings, key=lambda setting: sections.index(_get_section(setting)))


def _iterate_settings(
    config_class: type[Settings], task: str, include_plugins: bool
) -> Iterator[SettingInfo]:
    """Yield the settings of one task, once per kind for the front-end and the backbone."""
    for field in dataclasses.fields(config_class):
        if field.name in COMPONENT_REGISTRIES:
            yield from _iterate_component_settings(field.name, task, include_plugins)
        elif isinstance(field.type, type) and issubclass(field.type, Settings):
            for key, inner_field in get_config_fields(field.type, prefix=f"{field.name}.").items():
                yield _describe_field(key, inner_field, field.type, task)
        else:
            yield _describe_field(field.name, field, config_class, task)


def _iterate_component_settings(
    section: str, task: str, include_plugins: bool
) -> Iterator[SettingInfo]:
    registry = COMPONENT_REGISTRIES[section]
    kinds = tuple(kind for kind in registry if include_plugins or kind in registry.built_in_names)
    default_kind = DEFAULT_KINDS[registry.key]
    conditions = registry[default_kind].get_conditions("kind")
    yield SettingInfo(
        registry.key,
        tasks=(task,),
        kinds=(),
        default=default_kind,
        help=_KIND_HELP[section],
        choices=kinds,
        conditions=tuple(condition.description for condition in conditions),
    )
    for kind in kinds:
        for key, field in get_config_fields(registry[kind], prefix=f"{section}.").items():
            yield _describe_field(key, field, registry[kind], task, kinds=(kind,))


def _describe_field(
    key: str,
    field: dataclasses.Field[Any],
    section: type[Settings],
    task: str,
    kinds: tuple[str, ...] = (),
) -> SettingInfo:
    return SettingInfo(
        key,
        tasks=(task,),
        kinds=kinds,
        default=field.default,
        help=field.metadata.get("help", ""),
        choices=_get_choices(field.type),
        bounds=field.metadata.get("bounds", {}),
        conditions=tuple(condition.description for condition in section.get_conditions(field.name)),
    )


def _get_choices(annotation: object) -> tuple[str, ...]:
    """Return the values of a `Literal` or an optional `Literal` annotation."""
    for candidate in (annotation, *typing.get_args(annotation)):
        if typing.get_origin(candidate) is Literal:
            return typing.get_args(candidate)
    return ()


def _merge_setting(settings: list[SettingInfo], new: SettingInfo) -> None:
    """Append `new`, or add its task and kind to an entry that is otherwise equal."""
    for index, existing in enumerate(settings):
        if existing.key != new.key:
            continue
        if dataclasses.replace(new, tasks=existing.tasks, kinds=existing.kinds) == existing:
            settings[index] = dataclasses.replace(
                existing,
                tasks=tuple(dict.fromkeys(existing.tasks + new.tasks)),
                kinds=tuple(dict.fromkeys(existing.kinds + new.kinds)),
            )
            return
    settings.append(new)


def _get_section(setting: SettingInfo) -> str:
    return setting.key.rpartition(".")[0]
