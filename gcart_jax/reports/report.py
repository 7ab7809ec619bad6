"""The entry point of `gcart report`, which assembles a report's sections and writes its files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ImageOps

from gcart_jax.config.keys import get_non_default_values
from gcart_jax.config.registry import FILE_SUITE
from gcart_jax.config.schema import is_in_section
from gcart_jax.errors import GcartError, OutputConflictError, format_list
from gcart_jax.evaluation.replay import load_run_scoring_split
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.resize import apply_resampling
from gcart_jax.inference.classifier import Model
from gcart_jax.reports import paper
from gcart_jax.reports.accuracy import (
    ResultGroup,
    build_accuracy_blocks,
    format_source,
    group_results,
)
from gcart_jax.reports.classes import build_class_blocks
from gcart_jax.reports.collecting import CollectedRuns, Method, Recipe, collect_runs
from gcart_jax.reports.corruption_errors import build_error_blocks
from gcart_jax.reports.costs import build_cost_blocks
from gcart_jax.reports.curves import build_curve_blocks, build_example_blocks
from gcart_jax.reports.document import Block, Heading, render_files
from gcart_jax.reports.edges import build_edge_blocks
from gcart_jax.reports.enhancers import build_enhancer_blocks
from gcart_jax.reports.gallery import build_gallery_blocks
from gcart_jax.reports.labels import format_value
from gcart_jax.reports.learning import build_learning_blocks
from gcart_jax.reports.output_directory import write_report_files
from gcart_jax.reports.reference import assign_reference
from gcart_jax.reports.saved_predictions import load_group_predictions
from gcart_jax.runs.resolve import read_checkpoint, resolve_run_path

_log = logging.getLogger(__name__)

_ANALYZED_PIXELS = 500 * 32 * 32
_EXAMPLE_SIDE = 256


def write_report(
    directories: Sequence[str],
    out: Path,
    example: Path | None = None,
    quick: bool = False,
    reference: str | None = None,
) -> Path:
    """Write a report as HTML, Markdown, LaTeX, CSV, PNG and PDF files.

    Args:
        directories: Directories that contain runs at any depth, or names of built-in runs.
        out: The output directory.
        example: An image to show in the figures, in place of the first scored image.
        quick: Whether to skip the sections that load checkpoints or images, or measure latency.
        reference: The method that the others are compared with. By default, the baseline.

    Returns:
        The path of the HTML page.

    Raises:
        ConfigError: If there is no completed run, or `reference` is not one of the methods.
        OutputConflictError: If a file that no earlier report wrote would be replaced.
    """
    if out.exists() and not out.is_dir():
        raise OutputConflictError(f"{out} is a file, not a directory. Choose another --out.")
    example_pixels = _read_example(example) if example else None
    runs = collect_runs(list(map(resolve_run_path, directories)))
    for skipped in runs.skipped:
        _log.warning("Skipped %s: %s", skipped.name, skipped.error or skipped.reason)
    if reference is not None:
        runs = runs._replace(recipes=assign_reference(runs.recipes, reference))
    write_report_files(out, render_files(list(_build_blocks(runs, example_pixels, quick))))
    return out / "report.html"


def _build_blocks(runs: CollectedRuns, example: np.ndarray | None, quick: bool) -> Iterator[Block]:
    yield Heading("GC-ART report", 1)
    if runs.recipes:
        yield from _build_classifier_blocks(runs.recipes, example, quick)
    yield from build_enhancer_blocks(runs.enhancers, example, quick)
    if runs.skipped:
        yield Heading("Skipped runs")
        yield from (f"{skipped.name}: {skipped.reason}" for skipped in runs.skipped)


def _build_classifier_blocks(
    recipes: list[Recipe], example: np.ndarray | None, quick: bool
) -> Iterator[Block]:
    if len(recipes) > 1:
        yield f"The runs have {len(recipes)} recipes, which are reported separately."
    for recipe in recipes:
        yield from _describe_recipe(recipe)
        for group in group_results(recipe):
            yield from build_accuracy_blocks(group)
            yield from build_error_blocks(group)
            yield from _build_prediction_blocks(group, quick)
        yield from build_learning_blocks(recipe)
        if not quick:
            _log.info("Analyzing the curves and edges of recipe %d.", recipe.number)
            yield from _build_analysis_blocks(recipe, example)
    _log.info("Counting the front-ends' costs." if quick else "Timing the front-ends.")
    methods = [method for recipe in recipes for method in recipe.methods]
    # Reversed, so that the first method with each front-end provides its label.
    labels = {method.config.frontend: method.label for method in reversed(methods)}
    yield from build_cost_blocks(labels, timed=not quick)


def _build_prediction_blocks(group: ResultGroup, quick: bool) -> Iterator[Block]:
    if group.first_result["suite"] == FILE_SUITE:
        return
    predictions = load_group_predictions(group)
    if predictions:
        yield from build_class_blocks(group, predictions)
    if predictions and not quick:
        yield from build_gallery_blocks(group, predictions)
    if missing := [method.label for method in group.results if method not in predictions]:
        yield (
            f"There are no results by class for {format_list(missing)}, since a run has no saved "
            "predictions. Evaluating a run directory with gcart eval saves them."
        )


def _describe_recipe(recipe: Recipe) -> Iterator[Block]:
    completed_run = recipe.methods[0].first
    config = completed_run.run.config
    is_paper_recipe = paper.has_paper_recipe(completed_run.run)
    yield Heading(f"Recipe {recipe.number}: {'the' if is_paper_recipe else 'not the'} paper's")
    changes = [
        f"{key} {format_value(value)}"
        for key, value in get_non_default_values(config).items()
        if is_in_section(key, "backbone", "train") and key != "backbone.pretrained"
    ]
    if config.backbone.pretrained:
        changes.append(f"backbone.pretrained {format_source(config.backbone.pretrained)}")
    sentences = [
        f"Runs: {sum(len(method.seeds) for method in recipe.methods)}, each trained on "
        f"{completed_run.run.data.training_count:,} images of {format_source(config.data.source)} "
        f"and scored in {completed_run.final_results[0]['precision']}."
    ]
    if changes:
        sentences.append(f"Differences from the paper's config: {'; '.join(changes)}.")
    if not is_paper_recipe:
        sentences.append("The paper's accuracies are not comparable, and are not shown.")
    yield " ".join(sentences)


def _build_analysis_blocks(recipe: Recipe, example: np.ndarray | None) -> Iterator[Block]:
    models: dict[Method, list[Model]] = {}
    for method in recipe.methods:
        for seed, completed_run in sorted(method.seeds.items()):
            path = completed_run.run.path
            try:
                model = Model.from_checkpoint(
                    *read_checkpoint(path, completed_run.last_step)
                ).without_backbone()
            except GcartError as error:
                _log.warning("%s", error)
                yield f"{method.label}, seed {seed}, is not analyzed: its checkpoint is unreadable."
            else:
                models.setdefault(method, []).append(model)
    try:
        split = load_run_scoring_split(recipe.methods[0].first.run)
    except GcartError as error:
        _log.warning("The curves are not analyzed: %s", error)
        yield "The curves are not analyzed, because the runs' images could not be read."
    else:
        bit_depth = recipe.methods[0].first.run.bit_depth
        image_count = max(1, _ANALYZED_PIXELS // (split.image_size[0] * split.image_size[1]))
        yield from build_curve_blocks(
            recipe.number, models, split.take_subset(image_count).read(slice(None), bit_depth)
        )
        example = split.read(0, bit_depth) if example is None else example
    if example is not None:
        yield from build_example_blocks(recipe.number, models, example)
    enhancers = {method.label: seed_models[0].enhance for method, seed_models in models.items()}
    yield from build_edge_blocks(recipe, enhancers)


def _read_example(path: Path) -> np.ndarray:
    pixels = read_photo(path).to_opaque_srgb()
    side = min(_EXAMPLE_SIDE, max(pixels.shape[:2]))
    return apply_resampling(pixels, lambda image: ImageOps.contain(image, (side, side)))
