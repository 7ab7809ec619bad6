"""A report's tables and figures for enhancers, with one section for each set of scored pairs."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import ImageOps

from gcart_jax.arrays import get_white_level
from gcart_jax.enhancement.datasets.pairs import find_pairs
from gcart_jax.enhancement.datasets.selection import select_evenly_spaced
from gcart_jax.enhancement.enhancer import open_enhancer
from gcart_jax.errors import DatasetError, GcartError
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.resize import apply_resampling
from gcart_jax.reports import plots
from gcart_jax.reports.accuracy import format_mean_and_sd, format_source
from gcart_jax.reports.collecting import EnhancerSettings, ScoredEnhancer
from gcart_jax.reports.document import Block, Figure, Heading, Records, Table
from gcart_jax.reports.labels import format_value, number_duplicates, remove_directories
from gcart_jax.runs.results import QUALITY_METRICS

_log = logging.getLogger(__name__)

_EXAMPLE_COUNT = 4
_EXAMPLE_SIDE = 400
RunResult = tuple[ScoredEnhancer, dict[str, Any]]


def build_enhancer_blocks(
    runs: Sequence[ScoredEnhancer], example: np.ndarray | None, quick: bool
) -> Iterator[Block]:
    """Yield the sections. `example` replaces the example photos, and `quick` omits them."""
    for number, methods in enumerate(group_enhancer_results(runs), start=1):
        data = next(iter(methods.values()))[0][1]["data"]
        title = f"{'the holdout of ' if 'split' in data else ''}{format_source(data['source'])}"
        yield Heading(f"Enhancers {number}: scored on {title}")
        yield (
            "The mean ± s.d. over seeds. PSNR is in dB. SSIM uses Gaussian weights, and uniform "
            "SSIM uses scikit-image's defaults."
        )
        yield replace(build_quality_table(methods), name=f"enhancers{number}-quality")
        key_columns = {"data": format_source(data["source"]), "fingerprint": data["fingerprint"]}
        rows = [
            key_columns
            | {"method": label, "seed": scored_run.run.config.seed}
            | {key: result[key] for key in ("count", "repeats", *QUALITY_METRICS)}
            for label, run_results in methods.items()
            for scored_run, result in run_results
        ]
        yield Records("quality", rows)
        if not quick:
            try:
                plot = _draw_examples(methods, example)
            except GcartError as error:
                _log.warning("No example images for %s: %s", title, error)
                yield "There are no example images: the photos or a checkpoint are unreadable."
            else:
                yield Figure(
                    f"enhancers{number}-examples", "Outputs of each method's first seed", plot
                )


def group_enhancer_results(runs: Sequence[ScoredEnhancer]) -> list[dict[str, list[RunResult]]]:
    """For each set of pairs, map each method's label to its results in order of seed."""
    by_data: dict[str, dict[EnhancerSettings, list[RunResult]]] = {}
    for scored_run in sorted(
        runs, key=lambda scored_run: (scored_run.run.config.name, scored_run.run.config.seed)
    ):
        for result in scored_run.final_results:
            methods = by_data.setdefault(result["data"]["fingerprint"], {})
            run_results = methods.setdefault(scored_run.settings, [])
            if all(other.run.config.seed != scored_run.run.config.seed for other, _ in run_results):
                run_results.append((scored_run, result))
    groups = []
    for methods in by_data.values():
        labels = number_duplicates(_build_label(settings, list(methods)) for settings in methods)
        groups.append(dict(sorted(zip(labels, methods.values(), strict=True))))
    return groups


def build_quality_table(methods: dict[str, list[RunResult]]) -> Table:
    """Build one row for each method, with each metric's mean and s.d. over seeds."""
    rows = []
    for label, run_results in methods.items():
        results = [result for _, result in run_results]
        photo_count = str(results[0]["count"])
        if results[0]["repeats"] and not results[0].get("repeats_left_out"):
            photo_count += f", {results[0]['repeats']} in the training set"
        scores = [*format_quality(results), format_equation(results)]
        rows.append([label, str(len(results)), photo_count, *scores])
    header = ["Method", "Seeds", "Photos", *QUALITY_METRICS.values(), "Learned (a, b)"]
    has_equation = any(row[-1] for row in rows)
    column_count = len(header) if has_equation else len(header) - 1
    return Table(header[:column_count], [row[:column_count] for row in rows])


def format_quality(results: Sequence[dict[str, Any]]) -> list[str]:
    """Format the mean and s.d. of each of `QUALITY_METRICS`."""
    return [
        format_mean_and_sd([result[key] for result in results], 2 if key == "psnr" else 3)
        for key in QUALITY_METRICS
    ]


def format_equation(results: Sequence[dict[str, Any]]) -> str:
    """Format the mean of CONE's learned (a, b), or return "" if there are none."""
    parameters = zip(*(result.get("equation_parameters", ()) for result in results), strict=False)
    return ", ".join(f"{fmean(values):.2f}" for values in parameters)


def _build_label(method: EnhancerSettings, methods: Sequence[EnhancerSettings]) -> str:
    """Return the name, followed by the settings that differ among the methods of that name."""
    settings = dict(method)
    same_name = [other for other in map(dict, methods) if other["name"] == settings["name"]]
    differences = [
        f"{key.removeprefix('frontend.')}="
        f"{remove_directories(value) if isinstance(value, str) else format_value(value)}"
        for key, value in settings.items()
        if any(other.get(key) != value for other in same_name)
    ]
    return " ".join([settings["name"], *differences])


def _draw_examples(methods: dict[str, list[RunResult]], example: np.ndarray | None) -> plots.Plot:
    """Draw a row for the inputs, for each method and for the references."""
    if example is not None:
        rows = {"input": {"example": example}}
    else:
        result = next(iter(methods.values()))[0][1]
        pairs = find_pairs(Path(result["data"]["source"]))
        names = select_evenly_spaced(
            [name for name in result["photos"] if name in pairs], _EXAMPLE_COUNT
        )
        if not names:
            raise DatasetError(f"{result['data']['source']} no longer contains the scored pairs.")
        rows = {"input": {name: read_photo(pairs[name][0]).to_srgb() for name in names}}
    for label, run_results in methods.items():
        scored_run, _ = run_results[0]
        enhancer = open_enhancer(scored_run.run.path)
        rows[label] = {name: enhancer.enhance(photo) for name, photo in rows["input"].items()}
    if example is None:
        rows["reference"] = {name: read_photo(pairs[name][1]).to_srgb() for name in names}
    return plots.draw_photo_grid(
        {
            label: {name: _build_thumbnail(photo) for name, photo in row.items()}
            for label, row in rows.items()
        }
    )


def _build_thumbnail(pixels: np.ndarray) -> np.ndarray:
    thumbnail = apply_resampling(
        pixels, lambda image: ImageOps.contain(image, (_EXAMPLE_SIDE,) * 2)
    )
    return thumbnail / get_white_level(thumbnail.dtype)
