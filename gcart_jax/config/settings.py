"""Base classes of the config dataclasses, whose fields carry a help text and bounds."""

import dataclasses
import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar

from gcart_jax.config.conditions import Condition
from gcart_jax.errors import ConfigError

NAME_PATTERN = r"\w[\w.+-]{0,99}"
_COMPARISONS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}


class SettingError(ConfigError):
    """An invalid value. The message starts with the field's name."""


def setting(default: Any, help: str, *, used_if: Sequence[Condition] = (), **bounds: float) -> Any:
    """Declare a config key, as a field of a config dataclass.

    Args:
        default: The value if no config or flag sets the key.
        help: The text that `--help` and the config reference show.
        used_if: Conditions that must all hold for the key to have an effect.
        **bounds: Any of `at_least`, `above`, `at_most` and `below`. They apply to each item of a
            tuple. A config with a value out of bounds raises `GcartError` when it is constructed.

    Returns:
        A dataclass field.
    """
    metadata = {"help": help, "bounds": bounds, "used_if": tuple(used_if)}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A config section, which validates its values on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None:
                self.require(field.name, field.default is None, "non-null")
                continue
            self.require(field.name, value not in ("", ()), "non-empty")
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, float):
                    self.require(field.name, math.isfinite(item), "finite")
                for relation, bound in field.metadata.get("bounds", {}).items():
                    requirement = f"{relation.replace('_', ' ')} {bound}"
                    self.require(field.name, _COMPARISONS[relation](item, bound), requirement)

    @classmethod
    def get_conditions(cls, name: str) -> tuple[Condition, ...]:
        """Return the conditions that must all hold for the key `name` to have an effect."""
        field = cls.__dataclass_fields__.get(name)
        return field.metadata.get("used_if", ()) if field else ()

    def require(self, name: str, is_satisfied: bool, requirement: str) -> None:
        """Raise `SettingError` with "`name` must be `requirement`" unless `is_satisfied`."""
        if not is_satisfied:
            raise SettingError(f"{name} must be {requirement}, got {getattr(self, name)!r}.")


@dataclasses.dataclass(frozen=True)
class ComponentConfig(Settings):
    """A section whose keys depend on its `kind`, which names a registry entry."""

    kind: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **dataclasses.asdict(self)}
