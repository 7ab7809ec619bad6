"""The modules that a run of the paper's method imports, checked in a new interpreter."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.datasets import make_tiny_splits, write_parquet
from tests.helpers.paths import REPOSITORY_ROOT

MAX_LINE_COUNT = 7500
SCRIPT = """
import json, sys
import gcart_jax.cli.launch
from gcart_jax.cli.main import main
assert main(sys.argv[1:]) == 0
modules = sys.modules.copy().items()
print(json.dumps({name: module.__file__ for name, module in modules if "gcart_jax" in name}))
"""


@pytest.fixture(scope="module")
def module_paths(tiny_config, tmp_path_factory):
    directory = tmp_path_factory.mktemp("paper_imports")
    source = write_parquet(directory / "data", make_tiny_splits())
    arguments = ["train", "--config", "gcart", "--config", tiny_config, "--data.source", source]
    command = [sys.executable, "-c", SCRIPT, *arguments, "--out", directory / "run"]
    output = subprocess.check_output(command, text=True, cwd=REPOSITORY_ROOT)
    return json.loads(output.splitlines()[-1])


def test_paper_run_imports_nothing_of_the_photo_product(module_paths):
    packages = {name.split(".")[1] for name in module_paths if "." in name}
    assert {"training", "evaluation"} <= packages
    assert not packages & {"enhancement", "inference", "compare", "export", "reports"}


def test_paper_run_imports_a_bounded_number_of_lines(module_paths):
    line_count = sum(len(Path(path).read_bytes().splitlines()) for path in module_paths.values())
    print(f"A paper run imports {line_count:,} lines.")
    assert line_count <= MAX_LINE_COUNT
