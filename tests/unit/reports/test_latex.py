"""Tables as LaTeX."""

import pytest

from gcart_jax.reports.latex import escape_latex, render_tabular


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"a_b%c\d", r"a\_b\%c\textbackslash{}d"),
        (r"\input{x} & $y#", r"\textbackslash{}input\{x\} \& \$y\#"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("[1] *\n\nx\0", "{[}1] {*} x"),
        ("(none)", "{(}none)"),
        ("a--b-2", "a-{}-b-2"),
        ("-0.5 (-1.0, +2.0) ± 1", r"$-$0.5 ($-$1.0, +2.0) $\pm$ 1"),
        ("<0.001", r"\textless{}0.001"),
    ],
)
def test_text_stays_literal(text, expected):
    assert escape_latex(text) == expected


def test_table_has_booktabs_rules():
    assert render_tabular(["Method", "a_b"], [["he", "1"]]).splitlines()[1:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Method & a\_b \\",
        r"\midrule",
        r"he & 1 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
