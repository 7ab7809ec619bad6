"""`gcart report`."""

from pathlib import Path
from typing import Any

from gcart_jax.cli.arguments import Parser


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "directories",
        metavar="DIR",
        nargs="+",
        help="A directory that is searched recursively for runs, or a built-in run's name.",
    )
    add("--out", metavar="REPORT_DIR", type=Path, required=True, help="The output directory.")
    add(
        "--reference",
        metavar="METHOD",
        help="Compare every method with this one, in one table with corrected intervals and "
        "p-values: a row's label or a run directory. Default: differences from the baseline.",
    )
    add(
        "--example",
        metavar="IMAGE",
        type=Path,
        help="The image in the example figures. Default: the first evaluated image.",
    )
    add("--quick", action="store_true", help="Skip the galleries, curves, edges and timings.")


def run(arguments: dict[str, Any]) -> None:
    from gcart_jax.cli.terminal import prepare_process
    from gcart_jax.reports.report import write_report

    prepare_process()
    page = write_report(**arguments)
    print(f"Saved in {page}")
