"""Error messages for unknown config keys and for values of the wrong type."""

import typing
from collections.abc import Mapping
from typing import Any, Literal

from gcart_jax.errors import format_suggestion

_TYPE_NAMES = {int: "integer", float: "number", str: "string"}


def describe_type(annotation: Any) -> str:
    """Return a phrase for the values of a type annotation, such as "an integer or null"."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    if origin is tuple:
        length = "" if arguments[-1] is ... else f"{len(arguments)} "
        return f"a list of {length}{_TYPE_NAMES[arguments[0]]}s in square brackets"
    if arguments:
        return f"{describe_type(arguments[0])} or null"
    if annotation is bool:
        return "true or false"
    return "an integer" if annotation is int else f"a {_TYPE_NAMES.get(annotation, annotation)}"


def describe_unknown_key(key: str, known_keys: list[str], kinds: Mapping[str, Any]) -> str:
    """Return the error message for `key`, with the closest of `known_keys` as a suggestion."""
    nested_keys = [name for name in known_keys if name.startswith(f"{key}.")]
    if nested_keys:
        return f"{key} is a section and takes no value: set its keys, such as {nested_keys[0]}."
    if key.startswith("sweep."):
        return f"{key} is a sweep key. Pass this file to `gcart sweep`."
    section = key.partition(".")[0]
    kind = kinds.get(f"{section}.kind")
    scope = f" for the {section.replace('frontend', 'front-end')} {kind!r}" if kind else ""
    return f"Unknown config key {key!r}{scope}. {format_suggestion(key, known_keys)}"
