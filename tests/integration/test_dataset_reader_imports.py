"""A dataset reader is imported only when the source needs it."""

import subprocess
import sys

from tests.helpers.datasets import make_tiny_splits, write_parquet
from tests.helpers.paths import REPOSITORY_ROOT

SCRIPT = """
import sys
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.loading import load_split, load_test_split

config = DataConfig(sys.argv[1])
load_split(config, "train")
load_test_split(config)
print(*sys.modules)
"""
UNNEEDED_MODULES = (
    *("csv_dataset", "csv_parser", "image_folder", "cifar", "cifar10c", "tfds", "demo"),
    *("class_mapping", "labels", "subsets", "streaming"),
)


def test_parquet_source_imports_no_other_reader(tmp_path):
    source = write_parquet(tmp_path / "plain_text", make_tiny_splits()).parent
    command = [sys.executable, "-c", SCRIPT, source]
    modules = subprocess.check_output(command, cwd=REPOSITORY_ROOT, text=True).split()
    assert "gcart_jax.datasets.parquet" in modules
    assert [name for name in UNNEEDED_MODULES if f"gcart_jax.datasets.{name}" in modules] == []
