"""Escaping in each output format."""

import pytest

from gcart_jax.reports.document import Heading, Records, Table, render_files

TEXT = "=<b>a|b_c</b>"


@pytest.fixture
def files():
    return render_files(
        [Heading(TEXT), Table([TEXT], [[TEXT]]), Records("x", [{"a": TEXT, "b": -1}])]
    )


def test_html_tags_are_escaped(files):
    assert b"<b>" not in files["report.html"]


def test_markdown_syntax_is_escaped(files):
    assert files["report.md"].count(rb"=\<b\>a\|b_c\</b\>") == 3


def test_csv_formulas_are_escaped_and_negative_numbers_are_not(files):
    assert files["x.csv"] == f"a,b\n'{TEXT},-1\n".encode()
