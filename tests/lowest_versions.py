"""Print pip constraints that pin requirements to their lower bounds in pyproject.toml.

Usage: python tests/lowest_versions.py GROUP...  A group is `core` or the name of an extra.
"""

import re
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path


def get_lowest_pins(groups: Iterable[str]) -> list[str]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    requirements = {"core": project["dependencies"], **project["optional-dependencies"]}
    matches = (
        re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
        for group in groups
        for requirement in requirements[group]
    )
    return [f"{match[1]}=={match[2]}" for match in matches if match]


if __name__ == "__main__":
    print(*get_lowest_pins(sys.argv[1:]), sep="\n")
