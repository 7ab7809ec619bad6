"""Formats evaluation results as plain-text tables."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from gcart_jax.datasets.sources import describe_source
from gcart_jax.runs.run import Run


def print_run_result(run: Run, result: Mapping[str, Any] | None, path: Path | None) -> None:
    """Print a finished run's result, which is saved at `path`, and how to use an enhancer."""
    if result:
        print(format_result(result, list_pairs=False), f"Saved in {path}", sep="\n", flush=True)
    if run.config.task == "enhance":
        print(f"Use it with: gcart enhance INPUT OUTPUT --method {shlex.quote(str(run.path))}")


def format_result(result: Mapping[str, Any], list_pairs: bool = True) -> str:
    """Format a classifier's or an enhancer's result. `list_pairs` adds a row per photo pair."""
    if "photos" in result:
        from gcart_jax.cli.quality_tables import format_quality_result

        return format_quality_result(result, list_pairs)
    data = result["data"]
    lines = [
        f"Accuracy (%) of {result['name']}, seed {result['seed']}, at step {result['step']}",
        f"on {_describe_images(data, result['count'])}",
        *describe_overlap(result, "and are left out"),
    ]
    if result.get("adapt_batch_norm"):
        lines.append(f"with BatchNorm adapted to each batch of {result['adapt_batch_norm']} images")
    if data.get("clean"):
        lines.append(f"clean: on {_describe_images(data['clean'], data['clean']['count'])}")
    return "\n".join([*lines, format_table(_build_accuracy_rows(result))])


def describe_overlap(result: Mapping[str, Any], consequence: str) -> list[str]:
    """Return the line that reports train/test overlap, or no line if there is none."""
    count = result.get("repeats", 0)
    if count is None:
        return ["Some may be training images: train/test overlap could not be checked."]
    return [f"Overlap: {count:,} of the images were trained on, {consequence}."] if count else []


def format_percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Join `rows` into a table whose first column is left-aligned and the others right-aligned."""
    name_width, *widths = (max(6, *map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(name_width), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return "\n".join(map("  ".join, lines))


def _build_accuracy_rows(result: Mapping[str, Any]) -> list[list[str]]:
    corruptions = result["corruptions"]
    severity_count = max(map(len, (corruptions | result["extras"]).values()), default=0)

    def build_row(name: str, accuracies: Sequence[float], mean: float | None) -> list[str]:
        padding = [""] * (severity_count - len(accuracies))
        return [name, *map(format_percent, accuracies), *padding, format_percent(mean)]

    rows = [
        ["severity" if severity_count else "", *map(str, range(1, severity_count + 1)), "mean"],
        build_row("clean", [], result["clean"]),
        *(build_row(name, row, fmean(row)) for name, row in corruptions.items()),
    ]
    if corruptions:
        total_count = len(corruptions) + len(result["missing"])
        subset = f" of {total_count} (a subset)" if result["missing"] else ""
        rows.append(build_row(f"mean of {len(corruptions)}{subset}", [], result["mean"]))
    rows += [build_row(f"extra: {name}", row, fmean(row)) for name, row in result["extras"].items()]
    return rows


def _describe_images(data: Mapping[str, Any], count: int) -> str:
    return f"{count:,} {data['split']} images of {describe_source(data['source'])}"
