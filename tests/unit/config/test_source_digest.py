"""A plug-in's digest changes with the code and the values that it uses, and with nothing else."""

import linecache

import pytest

from gcart_jax.config.registry import SUITES
from tests.helpers.plugin_files import (
    SUITE_PLUGIN,
    unregister_plugins,
    write_and_load_plugin,
)


@pytest.fixture(autouse=True)
def unregister_edited_plugin():
    yield
    unregister_plugins("edited")


@pytest.mark.parametrize(
    ("statement", "module_path"),
    [
        ("from {0} import GAIN", "{0}.py"),
        ("import {0}.constants", "{0}/constants.py"),
        ("def build():\n    from {0} import constants", "{0}/constants.py"),
    ],
)
def test_digest_covers_imported_files_and_no_others(tmp_path, statement, module_path):
    module_name = f"helper_{tmp_path.name}"
    helper = tmp_path / module_path.format(module_name)
    helper.parent.mkdir(exist_ok=True)
    source = statement.format(module_name) + SUITE_PLUGIN.format("scale")

    def get_digest_after_writing(path, text):
        path.write_text(text)
        write_and_load_plugin(tmp_path / "suite.py", source)
        return SUITES.get_digest("edited")

    original = get_digest_after_writing(helper, "GAIN = 1")
    assert get_digest_after_writing(tmp_path / "unrelated.py", "GAIN = 2") == original
    assert get_digest_after_writing(helper, "GAIN = 2") != original


@pytest.mark.parametrize(
    "template",
    [
        "GAIN = json.loads(Path(__file__).with_name('gain').read_text())",
        "GAIN = {'a': numpy.loadtxt(Path(__file__).with_name('gain'))}",
    ],
)
def test_digest_covers_values_that_are_loaded_from_a_file(tmp_path, template):
    source = f"import json, numpy\nfrom pathlib import Path\n{template}"
    digests = []
    for value in ("0.5", "0.5", "2.0"):
        (tmp_path / "gain").write_text(value)
        write_and_load_plugin(
            tmp_path / "suite.py", source + SUITE_PLUGIN.format("(lambda: GAIN)()")
        )
        digests.append(SUITES.get_digest("edited"))
    assert digests[0] == digests[1] != digests[2]


def test_digest_covers_a_notebooks_cells_and_constants(monkeypatch):
    namespace = {"__name__": "notebook"}

    def execute_cell(source):
        name = f"<cell {source}>"
        monkeypatch.setitem(linecache.cache, name, (len(source), None, [source], name))
        exec(compile(source, name, "exec"), namespace)

    def get_digest_after(source):
        execute_cell(source)
        execute_cell("import gcart_jax; gcart_jax.register_suite('edited', {'a': (dim, [1])})")
        return SUITES.get_digest("edited")

    execute_cell("GAIN = 1")
    original = get_digest_after("def dim(key, images, scale): return GAIN * images")
    assert get_digest_after("unrelated = 2") == original
    with_new_constant = get_digest_after("GAIN = 2")
    with_new_function = get_digest_after("def dim(key, images, scale): return GAIN + images")
    assert len({original, with_new_constant, with_new_function}) == 3
