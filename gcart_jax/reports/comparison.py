"""The output of `gcart compare`: a text summary, a JSON file, and an HTML page with plots."""

from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from gcart_jax.compare.comparison import Comparison
from gcart_jax.compare.frontend_predictor import apply_frontend
from gcart_jax.compare.statistics import NO_FRONTEND, format_gain
from gcart_jax.datasets.sources import describe_source
from gcart_jax.errors import ConfigError, OutputConflictError
from gcart_jax.evaluation.corrupt_images import select_severity
from gcart_jax.reports.document import PAGE_TITLE, Block, Figure, Heading, Table, render_html_page
from gcart_jax.runs.result_files import check_result_path
from gcart_jax.runtime.atomic_write import write_bytes, write_json

_SCORE_TITLES = {
    "accuracy": "Accuracy (%)",
    "agreement": "Agreement (%) with the clean predictions",
}
_TABLE_CAPTION = (
    "A gain is the paired difference from no front-end, in percentage points. The intervals in a "
    "column hold jointly at 95%. The column ms is the time per image of the front-end, or of the "
    "model in the row none."
)


def resolve_output_path(out: Path | None, overwrite: bool) -> Path:
    """Return the path of the JSON result. The HTML page has the same stem.

    Args:
        out: The value of `--out`. If None, the first unused of comparison.json, comparison-2.json
            and so on, or comparison.json with `overwrite`.
        overwrite: Whether an earlier result may be replaced.

    Raises:
        ConfigError: If `out` does not end in .json.
        OutputConflictError: If saving would replace a result without `overwrite`, or another file.
    """
    if out is None:
        stems = chain(["comparison"], (f"comparison-{number}" for number in count(2)))
        paths = (Path(f"{stem}.json") for stem in stems)
        out = next(path for path in paths if overwrite or _is_unused(path))
    if out.suffix.lower() != ".json":
        raise ConfigError(f"--out must end in .json, got {out}.")
    check_result_path(out, overwrite)
    page = out.with_suffix(".html")
    if page.exists() and not (page.is_file() and PAGE_TITLE.encode() in page.read_bytes()):
        raise OutputConflictError(f"{page} exists and is not a results page. Choose another --out.")
    if page.exists() and not overwrite:
        raise OutputConflictError(
            f"{page} is an earlier results page. Add --overwrite to replace it."
        )
    return out


def describe_comparison(result: Mapping[str, Any]) -> list[str]:
    """Return the lines that describe a result's score, images, preprocessing, suite and overlap."""
    data = result["data"]
    image_count = f"{result['count']:,}"
    if result["count"] < data["available"]:
        image_count += f" of the {data['available']:,}"
    lines = [
        f"{_SCORE_TITLES[result['score']]} of {result['name']}",
        f"on {image_count} {data['split']} images of {describe_source(data['source'])}",
        f"Input: {_describe_preprocessing(result['input'])}",
    ]
    if result["methods"][NO_FRONTEND]["corruptions"]:
        lines.append(f"Suite: {result['suite']}, at {_describe_severities(result['severities'])}")
    if result["repeats"] is None:
        lines.append("Train/test overlap: unknown, since not all the weights record their images")
    elif result["repeats"]:
        lines.append(f"Train/test overlap: {result['repeats']:,} images, excluded")
    return lines


def build_score_table(result: Mapping[str, Any]) -> Table:
    """Build one row for each method, with its scores, its gains and its latency."""
    titles = {"clean": "clean", "mean": "corrupted"}
    keys = [key for key in titles if result["methods"][NO_FRONTEND][key] is not None]
    header = ["front-end"]
    for key in keys:
        header += [titles[key], "gain"]
    rows = []
    for name, scores in result["methods"].items():
        row = [name]
        for key in keys:
            gain = scores.get(f"{key}_gain")
            row += [f"{scores[key]:.1f}", format_gain(gain) if gain else ""]
        rows.append([*row, f"{scores['milliseconds']:.2f}"])
    return Table([*header, "ms"], rows)


def save_comparison(comparison: Comparison, result: Mapping[str, Any], out: Path) -> None:
    """Write the JSON result, and an HTML page with the same stem.

    Args:
        comparison: Provides the page's example images.
        result: The return value of `comparison.run`.
        out: The return value of `resolve_output_path`.
    """
    write_json(out, result)
    from gcart_jax.reports import plots  # Matplotlib is slow to import.

    methods = result["methods"]
    gains = {
        title: {name: scores[key] for name, scores in methods.items() if key in scores}
        for key, title in (("clean_gain", "Clean images"), ("mean_gain", "Corrupted images"))
    }
    blocks: list[Block] = [
        Heading(result["verdict"], 1),
        *describe_comparison(result),
        build_score_table(result),
        _TABLE_CAPTION,
        Figure("gains", "Each gain and its confidence interval", plots.draw_intervals(gains)),
    ]
    suite = comparison.inputs.suite
    if suite:
        rows = [
            [name, *(f"{score:.1f}" for score in scores["corruptions"].values())]
            for name, scores in methods.items()
        ]
        blocks += [Heading("Scores by corruption"), Table(["front-end", *suite], rows)]
    examples = plots.draw_thumbnail_grid(_build_examples(comparison))
    blocks += [
        Heading("Example model inputs"),
        Figure("examples", "Example model inputs", examples),
    ]
    write_bytes(out.with_suffix(".html"), render_html_page(blocks).encode(errors="replace"))


def _is_unused(path: Path) -> bool:
    return not (path.exists() or path.with_suffix(".html").exists())


def _describe_preprocessing(preprocessing: Mapping[str, Any]) -> str:
    height, width = preprocessing["size"]
    resize = {"crop": "center crop", "squash": "squashed", None: ""}.get(
        preprocessing["resize"], f"resized as in {preprocessing['resize']}"
    )
    mean = " ".join(f"{value:.3g}" for value in preprocessing["mean"] or [0])
    std = " ".join(f"{value:.3g}" for value in preprocessing["std"] or [1])
    parts = [f"{width}x{height}", resize, preprocessing["layout"], f"mean {mean}", f"std {std}"]
    return ", ".join(filter(None, parts))


def _describe_severities(severities: str | list[int]) -> str:
    if severities == "all":
        return "every severity"
    if severities == "one":
        return "one sampled severity per image and corruption"
    return f"severity {', '.join(map(str, severities))}"


def _build_examples(comparison: Comparison) -> dict[str, dict[str, np.ndarray]]:
    """Return an image per method and corruption, at the highest requested or middle severity."""
    inputs = comparison.inputs
    indices = comparison.plan.batches[0]
    batches = {"clean": inputs.read_images(indices)}
    for name, corruption in inputs.suite.items():
        severity = max(comparison.plan.severities, default=len(corruption.strengths) // 2 + 1)
        batches[f"{name} {severity}"] = inputs.read_images(
            indices, select_severity(corruption, severity - 1)
        )
    # Each column shows a different image, if the batch has enough.
    return {
        method: {
            title: np.asarray(apply_frontend(enhancer, images))[column % len(images)]
            for column, (title, images) in enumerate(batches.items())
        }
        for method, enhancer in {NO_FRONTEND: None, **inputs.enhancers}.items()
    }
