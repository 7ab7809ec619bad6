"""Commands import only the modules that they use."""

import subprocess
import sys

import pytest

from tests.helpers.paths import REPOSITORY_ROOT


@pytest.mark.parametrize("script", ["train.py", "eval.py"])
def test_help_does_not_import_jax(script):
    command = [sys.executable, "-X", "importtime", script, "--help"]
    process = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "--data.source" in process.stdout
    assert "gcart_jax" in imported
    assert "jax" not in imported


def test_train_imports_no_other_command():
    script = (
        "import sys; from gcart_jax.cli.main import main; "
        "main(['train', '--config', 'gcart', '--train.epochs', '0']); print(*sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=REPOSITORY_ROOT, capture_output=True, text=True
    )
    assert "train.epochs must be at least 1" in process.stderr
    imported = {name.removeprefix("gcart_jax.") for name in process.stdout.split()}
    assert "cli.train" in imported
    assert imported.isdisjoint(
        {"api", "cli.eval", "cli.sweep", "config.plugins", "config.reference", "config.sweeps"}
    )
