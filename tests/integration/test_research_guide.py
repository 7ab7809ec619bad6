"""The commands of docs/research.md, in order and with a tiny config."""

import re
import shlex
import shutil
from pathlib import Path

from gcart_jax.reports import costs
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.plugin_files import unregister_plugins

GUIDE = (REPOSITORY_ROOT / "docs" / "research.md").read_text("utf-8")
PLUGIN = REPOSITORY_ROOT / "examples" / "new_curve.py"


def read_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)


def test_guide_shows_the_25_line_plugin():
    assert read_blocks("python") == [PLUGIN.read_text()]
    assert len(PLUGIN.read_text().splitlines()) == 25


def test_commands_lead_to_a_latex_table(run_cli, tiny_config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(costs, "LATENCY_SIZES", {"8x8": (8, 8)})
    Path("examples").mkdir()
    shutil.copy(PLUGIN, "examples")
    try:
        for line in "".join(read_blocks("sh")).replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line)
            assert program == "gcart"
            arguments = [tiny_config if argument == "demo" else argument for argument in arguments]
            run_cli(*(next(Path().glob(a)) if "*" in str(a) else a for a in arguments))
    finally:
        unregister_plugins("auto_gamma")
    (document,) = read_blocks("latex")
    table, figure = map(Path, re.findall(r"\{(report/.*?)\}", document))
    rows = [line.split(" & ") for line in table.read_text().splitlines()[5:-2]]
    # The tiny config's augmentation is appended to GC-ART's label.
    assert {(row[0].partition(" augment.")[0], row[1]) for row in rows} == {
        ("gcart", "3"),
        (r"auto\_gamma", "3"),
        (r"\quad{} vs. gcart", "3"),
        (r"\quad{} corrected p", ""),
    }
    assert figure.read_bytes().startswith(b"%PDF")
    for path in re.findall(r"^\| `(report/[^`]+)`", GUIDE, re.MULTILINE):
        assert list(Path().glob(path)), path
