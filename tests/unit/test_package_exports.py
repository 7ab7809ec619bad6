import ast
from pathlib import Path

import pytest

import gcart_jax


@pytest.mark.parametrize("name", gcart_jax.__all__)
def test_export_resolves_and_is_listed_by_dir(name):
    assert getattr(gcart_jax, name).__name__ == name
    assert name in dir(gcart_jax)


def test_type_stub_declares_every_export():
    stub = ast.parse(Path(gcart_jax.__file__).with_suffix(".pyi").read_text())
    declared = {alias.asname for statement in stub.body for alias in statement.names}
    assert declared == {*gcart_jax.__all__, "cli"}


def test_unknown_attribute_raises_attribute_error():
    assert not hasattr(gcart_jax, "missing_function")
