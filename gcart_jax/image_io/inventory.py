"""The inventory of a photo or a clip, and the comparison of a written file with its input."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gcart_jax.errors import MediaError


@dataclass(frozen=True)
class Inventory:
    """A file's contents, as read from the file. Each key is a noun phrase for messages."""

    required: Mapping[str, object]
    """Properties that an output must preserve, such as the size and the frame count."""
    optional: Mapping[str, object] = field(default_factory=dict)
    """Streams, metadata and side data, which an output preserves or reports as lost."""


def check_output(expected: Inventory, actual: Inventory) -> list[str]:
    """Compare a written file with its input.

    Args:
        expected: The input's inventory, adjusted for the changes that the caller requested.
        actual: The written file's inventory.

    Returns:
        The keys of the optional items that the output lacks or holds with another value.

    Raises:
        MediaError: If a required property differs.
    """
    for key, value in expected.required.items():
        if actual.required.get(key) != value:
            raise MediaError(f"{key} would change from {value} to {actual.required.get(key)}")
    return [key for key, value in expected.optional.items() if actual.optional.get(key) != value]
