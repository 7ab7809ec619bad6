"""Conditions under which a config key has an effect, for `setting(used_if=...)`."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple


class Condition(NamedTuple):
    description: str
    """Completes the sentence "The key has no effect unless"."""
    is_satisfied: Callable[[Any], object]
    """Predicate on the `Config`, whose attributes depend on its task and kinds."""


def when_equal(key: str, *values: str) -> Condition:
    """Return the condition that the dotted `key` has one of `values`."""
    get_value = attrgetter(key)
    return Condition(f"{key} is {' or '.join(values)}", lambda config: get_value(config) in values)


def when_enabled(key: str) -> Condition:
    """Return the condition that the dotted `key` is neither null, false nor 0."""
    return Condition(f"{key} is set and nonzero", attrgetter(key))


def when_objective(*names: str) -> Condition:
    """Return the condition that an enhancer trains with one of the objectives in `names`."""
    return Condition(
        f"an enhancer trains with train.objective {' or '.join(names)}",
        lambda config: config.objective in names,
    )


def or_transferred(condition: Condition) -> Condition:
    """Relax `condition` for a front-end key that must match the one in `transfer.frontend`."""
    return Condition(
        f"{condition.description}, or transfer.frontend is set",
        lambda config: config.transfer.frontend or condition.is_satisfied(config),
    )


HAS_PARAMETERS = Condition(
    "the front-end has parameters", lambda config: config.frontend.has_parameters
)
FRONTEND_TRAINS = Condition(
    "the front-end has parameters and transfer.freeze_frontend is false",
    lambda config: "frontend" in config.trained_groups,
)
HEAD_TRAINS = Condition(
    "a classifier trains with backbone.learns all or head",
    lambda config: "head" in config.trained_groups,
)
BACKBONE_TRAINS = Condition(
    "a classifier trains with backbone.learns all",
    lambda config: "backbone" in config.trained_groups,
)
PENALTY_APPLIES = (
    FRONTEND_TRAINS,
    Condition(
        "train.objective is not denoising, which adds no penalty",
        lambda config: config.objective != "denoising",
    ),
)
