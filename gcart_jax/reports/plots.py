"""Matplotlib figures for reports, comparisons and notebooks."""

import io
import math
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from jax.typing import ArrayLike
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gcart_jax.arrays import get_white_level, validate_images
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.image_io.decode import read_photo

Series = Mapping[Any, float | None]
"""One run's y value for each x value."""

_CHANNEL_COLORS = ("tab:red", "tab:green", "tab:blue")
_use_report_style = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "pdf.fonttype": 42,  # Many publishers reject the default, Type 3.
    }
)
_MAX_ANNOTATED_CLASSES = 12
_MAX_NAMED_CLASSES = 40
_MAX_NAME_LENGTH = 16


class Plot:
    """A figure, which is encoded in each format on first use."""

    def __init__(self, figure: Figure) -> None:
        self._figure = figure

    @cached_property
    def png(self) -> bytes:
        return _encode_png(self._figure)

    @cached_property
    def pdf(self) -> bytes:
        return _encode_pdf(self._figure)


@_use_report_style
def draw_seed_means(
    panels: Mapping[str, Mapping[str, Sequence[Series]]],
    all_labels: Sequence[str],
    x_label: str,
    y_label: str = "",
) -> Plot:
    """Draw one line per label in each panel: the mean of its runs, with a band of ± one s.d.

    Args:
        panels: The series of each run, by panel title and label.
        all_labels: A label's index in this sets its style, so that the style is equal in all plots.
        x_label: The label of the x axes.
        y_label: The label of the y axes.

    Returns:
        The plot.
    """
    labels = list(dict.fromkeys(label for lines in panels.values() for label in lines))
    column_count = len(panels) if len(panels) <= 4 else 3
    row_count = math.ceil(len(panels) / column_count)
    legend_row_count = math.ceil(len(labels) / 4)
    figure = Figure((10, 2.8 * row_count + 0.25 * legend_row_count), layout="constrained")
    handles = {}
    for index, (title, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(row_count, column_count, index + 1, title=title, xlabel=x_label)
        axes.set_ylabel("" if index % column_count else y_label)
        axes.grid(alpha=0.25)
        for label, runs in lines.items():
            xs = sorted(x for x in runs[0] if all(run.get(x) is not None for run in runs))
            ys = np.array([[run[x] for x in xs] for run in runs], float)
            style = _get_line_style(all_labels.index(label), len(xs))
            mean = ys.mean(0)
            (handles[label],) = axes.plot(xs, mean, **style)
            if len(runs) > 1:
                sd = ys.std(0, ddof=1)
                axes.fill_between(xs, mean - sd, mean + sd, fc=style["color"], alpha=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4, frameon=False)
    return Plot(figure)


@_use_report_style
def draw_before_and_after(
    titles: Sequence[str], before: np.ndarray, after: np.ndarray, curves: np.ndarray | None
) -> Plot:
    """Draw one column per title. `curves` has shape (column, 3, points), over inputs in [0, 1]."""
    figure = Figure((9, 6.4 if curves is None else 8.6), layout="constrained")
    grid = figure.subplots(3 if curves is None else 4, len(titles), squeeze=False)
    for column, title in enumerate(titles):
        before_axes, after_axes, histogram_axes, *curve_axes = grid[:, column]
        before_axes.set_title(title)
        for axes, images in ((before_axes, before), (after_axes, after)):
            axes.imshow(images[column].clip(0, 1), interpolation="nearest")
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
        for images, style in ((before, {"fill": True, "color": "0.75"}), (after, {"color": "k"})):
            heights, edges = np.histogram(images[column].clip(0, 1), 32, (0, 1))
            histogram_axes.stairs(heights / heights.sum(), edges, **style)
        if curves is not None:
            _plot_channel_curves(curve_axes[0], curves[column])
    names = ("before", "after", "histogram: before (gray), after", "curve of each channel")
    for axes, name in zip(grid[:, 0], names, strict=False):
        axes.set_ylabel(name)
    return Plot(figure)


@_use_report_style
def draw_intervals(
    panels: Mapping[str, Mapping[str, Mapping[str, float]]],
    x_label: str = "gain (percentage points)",
) -> Plot:
    """Draw each method's `points` ± `margin` as an error bar. Empty panels are omitted."""
    panels = {title: gains for title, gains in panels.items() if gains}
    labels = list(dict.fromkeys(label for gains in panels.values() for label in gains))
    column_count = min(len(panels), 4)
    row_count = max(1, math.ceil(len(panels) / 4))
    figure = Figure((9, row_count * (1.2 + 0.3 * len(labels))), layout="constrained")
    for index, (title, gains) in enumerate(panels.items()):
        axes = figure.add_subplot(row_count, column_count, index + 1, title=title, xlabel=x_label)
        points = [gain["points"] for gain in gains.values()]
        margins = [gain["margin"] for gain in gains.values()]
        axes.errorbar(points, list(map(labels.index, gains)), xerr=margins, fmt="o", capsize=3)
        axes.axvline(0, color="0.4", linewidth=1)
        axes.set_yticks(range(len(labels)), [] if index % column_count else labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
    return Plot(figure)


@_use_report_style
def draw_confusion_matrices(
    title: str, matrices: Mapping[str, np.ndarray], classes: Sequence[str]
) -> Plot:
    """Draw each (label, prediction) matrix of counts, as percentages of its rows."""
    figure = Figure((5 * len(matrices), 4.8), layout="constrained")
    figure.suptitle(title)
    grid = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axes, (name, counts) in zip(grid, matrices.items(), strict=True):
        percentages = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
        # The square root keeps the small values off the diagonal visible.
        norm = PowerNorm(0.5, 0, 100)
        image = axes.imshow(percentages, cmap="Blues", norm=norm, interpolation="none")
        axes.set(title=f"{name} images", xlabel="prediction", ylabel="label")
        if len(classes) <= _MAX_NAMED_CLASSES:
            names = list(map(_truncate_name, classes))
            size = min(8, 220 / len(classes))
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
            axes.set_yticks(range(len(names)), names, fontsize=size)
        if len(classes) <= _MAX_ANNOTATED_CLASSES:
            for row, column in np.argwhere(percentages >= 0.5):
                value = percentages[row, column]
                style = {"color": "white" if value > 40 else "black", "in_layout": False}
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=7, **style)
    if len(classes) > _MAX_ANNOTATED_CLASSES:
        figure.colorbar(image, ax=grid[-1], shrink=0.7, label="% of the label's images")
    return Plot(figure)


@_use_report_style
def draw_captioned_rows(
    rows: Mapping[str, Sequence[tuple[np.ndarray, Sequence[str]]]], column_count: int
) -> Plot:
    """Draw a titled row of up to `column_count` images in [0, 1], each above its caption lines."""
    figure = Figure((1.2 * column_count, 2 * len(rows)))
    width, height = 1 / column_count, 1 / len(rows)
    for row, (title, examples) in enumerate(rows.items()):
        top = 1 - row * height
        figure.text(0.04 * width, top - 0.04 * height, title, va="top")
        for column, (image, lines) in enumerate(examples):
            left = (column + 0.04) * width
            axes = figure.add_axes((left, top - 0.71 * height, 0.92 * width, 0.55 * height))
            axes.imshow(image.clip(0, 1), interpolation="none")
            axes.set_axis_off()
            caption = "\n".join(map(_truncate_name, lines))
            center = (column + 0.5) * width
            figure.text(center, top - 0.73 * height, caption, ha="center", va="top", size=8)
    return Plot(figure)


def _truncate_name(name: str) -> str:
    """Shorten a long name in the middle, since its end may be a severity or a number."""
    name = " ".join(name.split())
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 4]}…{name[-3:]}"


@_use_report_style
def draw_thumbnail_grid(rows: Mapping[str, Mapping[str, np.ndarray]]) -> Plot:
    """Draw a grid of small images in [0, 1], given by row name and column name."""
    figure, grid = _build_image_grid(rows, cell_inches=(1.4, 1.4), label_inches=0.4)
    for row_axes, name in zip(grid, rows, strict=True):
        row_axes[0].set_ylabel(name[-18:])
    return Plot(figure)


@_use_report_style
def draw_photo_grid(rows: Mapping[str, Mapping[str, np.ndarray]]) -> Plot:
    """Draw a grid of larger images, with each word of a row's name on its own line."""
    figure, grid = _build_image_grid(rows, cell_inches=(2.4, 1.7), label_inches=1.7)
    for row_axes, name in zip(grid, rows, strict=True):
        row_axes[0].set_ylabel(name.replace(" ", "\n"), rotation=0, ha="right", va="center")
    return Plot(figure)


def _build_image_grid(
    rows: Mapping[str, Mapping[str, np.ndarray]],
    cell_inches: tuple[float, float],
    label_inches: float,
) -> tuple[Figure, np.ndarray]:
    column_count = len(next(iter(rows.values())))
    size = cell_inches[0] * column_count + label_inches, cell_inches[1] * len(rows) + 0.3
    figure = Figure(size, layout="constrained")
    grid = figure.subplots(len(rows), column_count, squeeze=False)
    for row_axes, images in zip(grid, rows.values(), strict=True):
        for axes, (title, image) in zip(row_axes, images.items(), strict=True):
            axes.imshow(image.clip(0, 1))
            axes.set(xticks=[], yticks=[], title=title if axes in grid[0] else "")
            axes.spines[:].set_visible(False)
    return figure, grid


def _get_line_style(index: int, point_count: int) -> dict[str, Any]:
    return {
        "color": "black" if index == 0 else f"C{(index - 1) % 10}",
        "linestyle": ("-", "--", ":", "-.")[max(index - 1, 0) // 10 % 4],
        "marker": "os^Dv"[index % 5] if point_count <= 20 else None,
        "markersize": 3,
        "linewidth": 1.3,
    }


@_use_report_style
def _encode_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=105)
    return file.getvalue()


@_use_report_style
def _encode_pdf(figure: Figure) -> bytes:
    file = io.BytesIO()
    # Without a date, the same runs give the same file.
    figure.savefig(file, format="pdf", dpi=200, metadata={"CreationDate": None})
    return file.getvalue()


class _NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        return _encode_png(self)


@_use_report_style
def plot_curve(enhancer: Enhancer, image: ArrayLike | str | os.PathLike[str]) -> Figure:
    """Plot an image before and after a front-end, and each channel's curve over the histogram.

    Args:
        enhancer: A front-end with global curves.
        image: An HWC array, or the path of an image file.

    Returns:
        A figure that a notebook displays.

    Raises:
        GcartError: If the image is invalid, or the front-end has no global curve.
    """
    if isinstance(image, str | os.PathLike):
        pixels = read_photo(Path(image).expanduser()).to_srgb()
    else:
        pixels = validate_images(image, (3,))
    curves = enhancer.curves(pixels)
    white_level = np.float32(get_white_level(pixels.dtype))
    before = pixels / white_level
    after = enhancer.enhance(pixels) / white_level
    figure = _NotebookFigure((10, 3.2), layout="constrained")
    *image_axes, curve_axes = figure.subplots(1, 3)
    titles = ("before", f"after {enhancer.config.kind}")
    for axes, values, title in zip(image_axes, (before, after), titles, strict=True):
        axes.imshow(values.clip(0, 1))
        axes.set_title(title)
        axes.set_axis_off()
    heights, edges = np.histogram(before.clip(0, 1), 64, (0, 1))
    curve_axes.stairs(heights / heights.max(), edges, fill=True, color="0.88")
    _plot_channel_curves(curve_axes, curves)
    curve_axes.set(title="curves, over the histogram", ylabel="output")
    return figure


def _plot_channel_curves(axes: Axes, curves: np.ndarray) -> None:
    x = np.linspace(0, 1, curves.shape[1])
    axes.plot(x, x, ":", color="0.5")
    for curve, color in zip(curves, _CHANNEL_COLORS, strict=True):
        axes.plot(x, curve, color=color, linewidth=1.2)
    axes.set(xlabel="input", ylim=(min(curves.min(), 0) - 0.03, max(curves.max(), 1) + 0.03))
