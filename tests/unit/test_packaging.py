import importlib.util
import re
import tomllib

import pytest

from gcart_jax.runtime.install_hints import format_install_hint
from tests.helpers.paths import REPOSITORY_ROOT
from tests.lowest_versions import get_lowest_pins


def test_requirements_are_the_dependencies_with_cuda():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    (jax_with_cuda,) = project["optional-dependencies"]["cuda"]
    expected = [
        jax_with_cuda if dependency == jax_with_cuda.replace("[cuda12]", "") else dependency
        for dependency in project["dependencies"]
    ]
    lines = (REPOSITORY_ROOT / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == expected
    assert jax_with_cuda in expected


def test_lowest_check_pins_every_requirement_of_every_extra():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    commands = re.findall(
        r"lowest_versions\.py ([\w ]+) >", (REPOSITORY_ROOT / "Makefile").read_text()
    )
    pinned_groups = set(" ".join(commands).split())
    assert pinned_groups == {"core", *extras} - {"benchmark", "cuda", "dev"}
    for name in pinned_groups - {"core"}:
        assert len(get_lowest_pins([name])) == len(extras[name]), f"{name} lacks a lower bound"
    assert "pyvips==3" in get_lowest_pins(["core"])


@pytest.mark.parametrize(
    ("has_cuda", "extra", "expected"),
    [
        (False, "onnx", "with: pip install 'gcart-jax[onnx]'"),
        (True, "onnx", "with: pip install 'gcart-jax[onnx,cuda]'"),
        (True, "torch", "/whl/cpu && pip install 'gcart-jax[torch,cuda]'"),
    ],
)
def test_install_advice_keeps_the_gpu(monkeypatch, has_cuda, extra, expected):
    specs = {"jax_cuda12_plugin": object()} if has_cuda else {}
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "find_spec", specs.get)
        advice = format_install_hint(extra)
    assert advice.endswith(expected)
