"""Reading the names of a model's outputs from its config, its metadata or a `--classes` file."""

import ast
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gcart_jax.errors import wrap_errors

OutputNames = tuple[str, ...]
"""The full name of one output, followed by its aliases."""
WORDNET_ID = re.compile(r"n\d{8}(?![^\W_])")
_INDEXED_LINE_PATTERNS = (
    re.compile(r"(?P<index>\d+)(?:\s*[:,]\s*|\s+)(?P<name>\S.*)"),
    re.compile(r"(?P<name>.*?\S)\s*[:,\t]\s*(?P<index>\d+)"),
)


def parse_label(label: object) -> OutputNames:
    """Split a label such as `n01440764 tench, Tinca tinca` into itself, its id and its names."""
    text = (" ".join(map(str, label)) if isinstance(label, list) else str(label)).strip()
    wordnet_id = WORDNET_ID.match(text)
    words = text[wordnet_id.end() :] if wordnet_id else text
    aliases = [*([wordnet_id[0]] if wordnet_id else []), words, *words.split(",")]
    return tuple(dict.fromkeys([text, *filter(None, map(str.strip, aliases))]))


def format_label(names: OutputNames) -> str:
    """Return the full name, prefixed with its WordNet id if known, as `parse_label` reads it."""
    wordnet_id = next(filter(WORDNET_ID.fullmatch, names), "")
    return names[0] if names[0].startswith(wordnet_id) else f"{wordnet_id} {names[0]}"


def parse_literal(text: str) -> Any:
    """Parse JSON, or a Python literal such as `{0: 'cat'}`. No code is executed.

    Raises:
        ValueError: If `text` is neither.
    """
    try:
        return json.loads(text)
    except ValueError:
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError) as error:
            raise ValueError(f"{text[:40]!r} is neither JSON nor a Python literal") from error


def parse_class_names(labels: object) -> list[OutputNames]:
    """Return the names of each output, in output order.

    Args:
        labels: A list of labels, a mapping from index to label, or one from label to index.

    Raises:
        ValueError: If `labels` has another type, or its indices are not 0 to its length - 1.
    """
    if isinstance(labels, Mapping):
        indices = list(range(len(labels)))
        by_index = {int(key): label for key, label in labels.items() if str(key).isdecimal()}
        by_value = {
            index: label
            for label, index in labels.items()
            if isinstance(label, str) and isinstance(index, int)
        }
        by_index = by_value if sorted(by_value) == indices else by_index
        if sorted(by_index) != indices:
            raise ValueError(f"expected each index from 0 to {len(labels) - 1} exactly once")
        labels = [by_index[index] for index in indices]
    if not isinstance(labels, list | tuple) or not labels:
        raise ValueError(f"expected a list or a mapping of names, got {labels!r:.40}")
    return list(map(parse_label, labels))


def read_class_names(path: Path) -> list[OutputNames]:
    """Read a `--classes` file: what `parse_class_names` accepts, or one label per line.

    Raises:
        GcartError: If the file is unreadable or malformed.
    """
    with wrap_errors(f"Cannot read the class names in {path}", OSError, ValueError):
        text = path.read_text("utf-8-sig").strip()
        if path.suffix == ".json" or text[:1] + text[-1:] in ("[]", "{}"):
            return parse_class_names(parse_literal(text))
        return _parse_lines([line.strip() for line in text.splitlines()])


def _parse_lines(lines: list[str]) -> list[OutputNames]:
    """Parse one label per line. Lines that are all numbered, from 0 or 1, may be in any order."""
    for pattern in _INDEXED_LINE_PATTERNS:
        matches = list(filter(None, map(pattern.fullmatch, lines)))
        indices = [int(match["index"]) for match in matches]
        start = min(indices, default=0)
        if not matches or start > 1 or sorted(indices) != list(range(start, start + len(lines))):
            continue
        if indices != sorted(indices):
            matches.sort(key=lambda match: int(match["index"]))
            return [parse_label(match["name"]) for match in matches]
        # The number may be part of the name, as in `1 euro`. Both readings give the same order.
        return [
            (match[0], *parse_label(match["name"]))
            if start
            else (*parse_label(match["name"]), match[0])
            for match in matches
        ]
    return parse_class_names(lines)
