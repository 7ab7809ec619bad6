"""The names of models and methods in a comparison's result, which holds no absolute paths."""

from collections.abc import Sequence
from pathlib import Path


def shorten_names(names: Sequence[str]) -> dict[str, str]:
    """Map each absolute path to its shortest unique suffix, and any other name to itself."""

    def shorten_name(name: str) -> str:
        if not Path(name).is_absolute():
            return name
        parts = Path(name).parts
        other_paths = [Path(other).parts for other in names if other != name]
        for length in range(1, len(parts)):
            if all(other[-length:] != parts[-length:] for other in other_paths):
                return "/".join(parts[-length:])
        return "/".join(parts[1:] or parts)

    return {name: shorten_name(name) for name in names}
