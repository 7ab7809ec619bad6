"""Settings as they appear in a report, which is shared and so contains no local paths."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath, PureWindowsPath


def remove_directories(value: object) -> object:
    """Reduce a path to its last component, unless it is relative to the working directory.

    Args:
        value: A setting's value. Lists and tuples are searched too.

    Returns:
        `value` with such paths shortened. A hub name or `runs/mine` is unchanged.
    """
    if isinstance(value, list | tuple):
        return [remove_directories(item) for item in value]
    if not isinstance(value, str):
        return value
    path = PurePosixPath(value.replace("\\", "/"))
    is_local = PureWindowsPath(value).anchor or value.startswith("~") or ".." in path.parts
    return path.name if is_local else value


def format_value(value: object) -> str:
    """Return a setting's value as JSON, without local directories."""
    return json.dumps(remove_directories(value))


def number_duplicates(labels: Iterable[str]) -> list[str]:
    """Append (2), (3) and so on to repeated labels, as two paths may end in the same name."""
    counts: Counter[str] = Counter()
    numbered = []
    for label in labels:
        counts[label] += 1
        numbered.append(label if counts[label] == 1 else f"{label} ({counts[label]})")
    return numbered
