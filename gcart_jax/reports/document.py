"""A report as a list of blocks, and its rendering as Markdown, HTML, LaTeX and CSV."""

import base64
import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gcart_jax.reports.latex import render_tabular
from gcart_jax.runtime.csv_writer import render_csv

if TYPE_CHECKING:  # Matplotlib is slow to import.
    from gcart_jax.reports.plots import Plot

PAGE_TITLE = "<title>GC-ART report</title>"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 74rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .85rem }
th, td { padding: .25rem .5rem; text-align: right; border-bottom: 1px solid #e2e2e2 }
th { border-bottom: 2px solid #999; vertical-align: bottom }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
"""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    name: str = "table"
    """The stem of its .tex file."""


@dataclass(frozen=True)
class Figure:
    name: str
    description: str
    plot: "Plot"


@dataclass(frozen=True)
class Records:
    """Unrounded rows for the CSV file of this name. Markdown and HTML omit them."""

    name: str
    rows: Sequence[dict[str, Any]]


Block = str | Heading | Table | Figure | Records


def render_files(blocks: Sequence[Block]) -> dict[str, bytes]:
    """Return the content of each file of the report, by file name."""
    records: dict[str, list[dict[str, Any]]] = {}
    for block in blocks:
        if isinstance(block, Records) and block.rows:
            records.setdefault(block.name, []).extend(block.rows)
    texts = {
        "report.md": "\n\n".join(filter(None, map(render_markdown, blocks))),
        "report.html": render_html_page(blocks),
        **{f"{name}.csv": render_csv(rows) for name, rows in records.items()},
    }
    figures: dict[str, bytes] = {}
    for block in blocks:
        if isinstance(block, Table):
            texts[f"{block.name}.tex"] = render_tabular(block.header, block.rows)
        elif isinstance(block, Figure):
            figures |= {f"{block.name}.png": block.plot.png, f"{block.name}.pdf": block.plot.pdf}
    return {name: f"{text}\n".encode(errors="replace") for name, text in texts.items()} | figures


def render_html_page(blocks: Sequence[Block]) -> str:
    """Render a self-contained HTML page, with its figures embedded."""
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8">{PAGE_TITLE}\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<style>{_STYLE}</style>\n" + "\n".join(map(_render_html_block, blocks)) + "</html>"
    )


def render_markdown(block: Block) -> str:
    """Render one block as Markdown. `Records` render as an empty string."""

    def escape_text(text: str) -> str:
        # Markdown ignores an underscore within a word, so identifiers are not escaped.
        return re.sub(
            r"[\\`*<>\[\]|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())
        )

    match block:
        case str():
            return escape_text(block)
        case Heading():
            return f"{'#' * block.level} {escape_text(block.text)}"
        case Table():
            header, *rows = ([*map(escape_text, row)] for row in (block.header, *block.rows))
            rule = ["---", *["--:"] * (len(header) - 1)]
            return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        case Figure():
            return f"![{escape_text(block.description)}]({block.name}.png)"
    return ""


def _render_html_block(block: Block) -> str:
    def wrap_in_tag(tag: str, *texts: str) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    match block:
        case str():
            return wrap_in_tag("p", block)
        case Heading():
            return wrap_in_tag(f"h{block.level}", block.text)
        case Table():
            rows = [
                wrap_in_tag("th", *block.header),
                *(wrap_in_tag("td", *row) for row in block.rows),
            ]
            return f'<div class="table"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>'
        case Figure():
            source = f"data:image/png;base64,{base64.b64encode(block.plot.png).decode()}"
            return f'<p><img alt="{html.escape(block.description)}" src="{source}"></p>'
    return ""
