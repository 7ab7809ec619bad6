"""Rendering a table as a booktabs `tabular`, in which every cell stays literal text."""

import re
from collections.abc import Sequence

_REPLACEMENTS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        # After a row's \\ or a rule, these would be parsed as that command's arguments.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "↳": r"\quad{}",
    }
)


def render_tabular(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Render a `tabular` environment, which a document wraps in its own `table` and caption.

    Args:
        header: The column titles.
        rows: The cells, as plain text. The first column is left-aligned.

    Returns:
        LaTeX that needs only the booktabs package.
    """
    title_line, *lines = (" & ".join(map(escape_latex, row)) + r" \\" for row in (header, *rows))
    return "\n".join(
        [
            r"% Requires \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            r"\toprule",
            title_line,
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def escape_latex(text: str) -> str:
    """Escape plain text for LaTeX, with a minus sign for each negative number."""
    text = " ".join(re.sub(r"[\0-\x1f\x7f]", " ", text).split()).translate(_REPLACEMENTS)
    text = re.sub(r"(?<![^\s(])-(?=\d)", "$-$", text)
    text = re.sub(r"^\(", "{(}", text)  # A booktabs rule also looks ahead for a parenthesis.
    return re.sub(r"([-'])(?=\1)", r"\1{}", text)  # TeX would join each pair into a ligature.
