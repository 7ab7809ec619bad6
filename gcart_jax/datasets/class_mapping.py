"""Mapping a dataset's classes to a model's outputs."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from gcart_jax.datasets.class_names import WORDNET_ID, OutputNames
from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError, GcartError, format_list, wrap_errors

UNUSED = "-"


def match_classes(
    classes: Sequence[str],
    output_names: Sequence[OutputNames] | None,
    output_count: int,
    remedy: str,
    exact: bool = False,
) -> list[int]:
    """Return the index of the model's output for each class.

    Args:
        classes: The dataset's classes, in its order.
        output_names: The names of each output, or None if the model states none.
        output_count: The number of outputs.
        remedy: The clause that ends each error message, such as "pass --classes".
        exact: Whether to match full names only, and no aliases, other spellings or output numbers.

    Raises:
        DatasetError: If a class matches no output or several, or the order is ambiguous.
    """
    if output_names is None:
        return _match_by_position(classes, output_count, remedy)
    indices_by_alias: dict[str, set[int]] = {}
    indices_by_name: dict[str, set[int]] = {}
    for index, names in enumerate(output_names):
        indices_by_name.setdefault(names[0], set()).add(index)
        for alias in names:
            indices_by_alias.setdefault(_normalize_name(alias), set()).add(index)

    def find_candidates(name: str) -> set[int]:
        if exact:
            return indices_by_name.get(name, set())
        wordnet_id = WORDNET_ID.match(name)
        by_id = indices_by_alias.get(wordnet_id[0], set()) if wordnet_id else set()
        return indices_by_name.get(name) or indices_by_alias.get(_normalize_name(name)) or by_id

    candidates = {name: find_candidates(name) for name in classes}
    numbers = None if exact else _parse_numbers(classes)
    if numbers and max(numbers) < output_count and not any(candidates.values()):
        return numbers
    unknown = [name for name in classes if not candidates[name]]
    if unknown:
        raise DatasetError(
            f"The model has no output named {format_list(list(map(repr, unknown[:5])))}; it has "
            f"{output_names[0][0]!r} and {output_count - 1:,} more. Rename the classes, or "
            f"{remedy}."
        )
    class_by_output: dict[int, str] = {}
    for name, indices in candidates.items():
        if len(indices) > 1:
            choices = " or ".join(
                f"{index} ({output_names[index][0]})" for index in sorted(indices)
            )
            raise DatasetError(
                f"The class {name!r} could be output {choices}. Use its WordNet id, or {remedy}."
            )
        other = class_by_output.setdefault(min(indices), name)
        if other != name:
            raise DatasetError(f"The classes {other!r} and {name!r} are the same output.")
    return list(class_by_output)


def remap_labels(split: Split, output_classes: Sequence[str]) -> np.ndarray:
    """Return the split's labels as indices of `output_classes`, by exact name.

    A class that has no image in `split` needs no output.
    """
    names = list(dict.fromkeys(split.classes[label] for label in np.unique(split.labels)))
    output_names: list[OutputNames] = [(name,) for name in output_classes]
    remedy = "remove their images"
    with wrap_errors(f"Cannot use the {split.name} images", GcartError):
        outputs = match_classes(names, output_names, len(output_names), remedy, exact=True)
    output_by_name = dict(zip(names, outputs, strict=True))
    return np.array([output_by_name.get(name, -1) for name in split.classes])[split.labels]


def pool_outputs(output_names: Sequence[OutputNames]) -> tuple[list[OutputNames], np.ndarray]:
    """Merge outputs with the same full name, and drop those named `UNUSED`.

    Returns:
        The names of each merged class, and the (output, class) matrix that sums its outputs.
    """
    merged: dict[str, OutputNames] = {}
    for names in output_names:
        merged[names[0]] = tuple(dict.fromkeys(merged.get(names[0], ()) + names))
    merged.pop(UNUSED, None)
    class_indices = {name: index for index, name in enumerate(merged)}
    columns = np.array([class_indices.get(names[0], -1) for names in output_names])
    return list(merged.values()), (columns[:, None] == np.arange(len(merged))).astype(np.float32)


def _match_by_position(classes: Sequence[str], output_count: int, remedy: str) -> list[int]:
    """Match unnamed outputs: a full set of classes in order, and a subset by its numbers."""
    numbers = _parse_numbers(classes)
    if len(classes) != output_count:
        if not numbers or max(numbers) >= output_count:
            raise DatasetError(
                f"The model has {output_count:,} outputs, but there are {len(classes):,} classes, "
                f"such as {classes[-1]!r}. Name each class by its output's number, or {remedy}."
            )
        return numbers
    # Any order but the sorted one was stated by the source. torchvision and Keras sort by code
    # point, file managers ignore case, and timm also compares runs of digits as numbers.
    if numbers or list(classes) == sorted(classes):
        natural_order = sorted(classes, key=_get_natural_key)
        for order in [natural_order, *([] if numbers else [sorted(classes, key=str.lower)])]:
            for index, (name, alternative) in enumerate(zip(classes, order, strict=True)):
                if name != alternative:
                    raise DatasetError(
                        f"Ambiguous class order: the model names no outputs, and output {index} is "
                        f"{name!r} or {alternative!r}, depending on how its training sorted the "
                        f"classes. To state the order, {remedy}."
                    )
    return list(range(output_count))


def _parse_numbers(classes: Sequence[str]) -> list[int] | None:
    """Return the classes as integers, or None unless they all are distinct integers."""
    numbers = [int(name) for name in classes if re.fullmatch(r"[0-9]{1,9}", name)]
    return numbers if len(set(numbers)) == len(classes) else None


def _get_natural_key(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _normalize_name(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFC", name).casefold().strip()))
