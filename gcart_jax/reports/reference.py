"""Resolving `report --reference` to one method of each recipe."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gcart_jax.errors import ConfigError, format_list
from gcart_jax.reports.collecting import Method, Recipe

_log = logging.getLogger(__name__)


def assign_reference(recipes: Sequence[Recipe], name: str) -> list[Recipe]:
    """Set each recipe's `reference`.

    Args:
        recipes: The reported classifiers.
        name: A row's label, a config's `name`, or the directory of one of the reported runs.

    Returns:
        The recipes. One without that method keeps its baselines as the references.

    Raises:
        ConfigError: If no recipe has the method, or `name` matches several methods of one recipe.
    """
    recipes = [replace(recipe, reference=_find_method(recipe, name)) for recipe in recipes]
    if not any(recipe.reference for recipe in recipes):
        labels = list(dict.fromkeys(repr(label) for recipe in recipes for label in recipe.labels))
        raise ConfigError(
            f"--reference must be one of the reported classifiers ({format_list(labels) or 'none'})"
            f", got {name!r}."
        )
    for recipe in recipes:
        if recipe.reference is None:
            _log.warning("Recipe %d has no run of %s to compare with.", recipe.number, name)
    return recipes


def _find_method(recipe: Recipe, name: str) -> Method | None:
    path = Path(name).expanduser().resolve()
    matches = (
        [method for method in recipe.methods if method.label == name]
        or [method for method in recipe.methods if method.config.name == name]
        or [
            method
            for method in recipe.methods
            if any(completed_run.run.path == path for completed_run in method.seeds.values())
        ]
    )
    if len(matches) > 1:
        labels = format_list([repr(method.label) for method in matches])
        raise ConfigError(f"--reference {name} is ambiguous. Pass one of {labels}.")
    return matches[0] if matches else None
