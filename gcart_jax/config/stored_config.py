"""Separates the user's edits from the generated values in a run's config.yaml."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gcart_jax.config.keys import DEFAULT_KINDS, TASKS, get_config_fields
from gcart_jax.config.layers import Layer
from gcart_jax.config.loading import read_built_in_configs
from gcart_jax.config.schema import flatten_config, is_in_section


def build_stored_layer(values: Mapping[str, Any], path: Path, source: str) -> Layer:
    """Return the layer of the stored config at `path`, whose explicit keys are the user's edits."""
    recorded = {}
    with suppress(OSError, ValueError, LookupError, TypeError):  # A copy has no run.json beside it.
        recorded = dict(
            flatten_config(json.loads(path.with_name("run.json").read_bytes())["config"])
        )
    explicit_keys = frozenset(values.keys() - _find_generated_keys(values, recorded))
    return Layer(values, source, explicit_keys, recorded_values=recorded)


def _find_generated_keys(values: Mapping[str, Any], recorded: Mapping[str, Any]) -> set[str]:
    """Return the keys of a run's config.yaml, or of a copy, whose values are not the user's edits.

    Such a value is a default, a built-in config's, a pretrained backbone's, or in the run's record.
    """
    fields = {
        key: field
        for task in TASKS.values()
        for key, field in get_config_fields(task, values).items()
    }
    defaults = DEFAULT_KINDS | {key: field.default for key, field in fields.items()}
    sources = [recorded, defaults, *read_built_in_configs()]
    if values.get("backbone.pretrained", "null") != "null":
        sources.append(
            {key: value for key, value in values.items() if is_in_section(key, "backbone")}
        )
    return {
        key
        for source in sources
        for key in source.keys() & values.keys()
        if _normalize_value(source[key]) == _normalize_value(values[key])
    }


def _normalize_value(value: object) -> object:
    """Map a value and its YAML text to equal objects, such as 168 and "168.0" to 168.0."""
    if isinstance(value, list | tuple):
        return [_normalize_value(item) for item in value]
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    with suppress(ValueError):
        return float(text)
    return text
