"""Edge shift, width and overshoot after each front-end, which the paper's section 7 leaves open."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import scipy.special

from gcart_jax.reports import plots
from gcart_jax.reports.collecting import Recipe
from gcart_jax.reports.document import Block, Figure, Heading, Records, Table

_UNPROCESSED_LABEL = "(the chart itself)"
_HEIGHT = 1080
_WIDTH = 1920
_DARK_LEVEL = 0.15
_LIGHT_LEVEL = 0.45
_MARGIN = 12  # Pixels from the edge at which its two levels are read.
_BLUR_SIGMAS = {"sharp": 0.0, "soft": 1.5}  # The Gaussian's standard deviation, in pixels.
_OFFSETS = np.arange(-_MARGIN, _MARGIN) + 0.5
_METRIC_TITLES = {"shift": "shift (px)", "width": "10-90% width (px)", "overshoot": "overshoot (%)"}

Enhance = Callable[[np.ndarray], np.ndarray]


def build_edge_blocks(recipe: Recipe, methods: Mapping[str, Enhance]) -> Iterator[Block]:
    """Yield a table and a plot of the chart's edges, before and after each of `methods`."""
    chart = build_edge_chart()
    functions = {_UNPROCESSED_LABEL: lambda image: image, **methods}
    profiles = {
        label: extract_edge_profiles(enhance(chart)) for label, enhance in functions.items()
    }
    rows = [
        {"recipe": recipe.number, "method": label}
        | {
            f"{edge}_{key}": value
            for edge in _BLUR_SIGMAS
            for key, value in measure_edge(by_edge[edge]).items()
        }
        for label, by_edge in profiles.items()
    ]
    yield Heading("Edges", 3)
    yield (
        f"Each method's first seed, on a generated {_WIDTH}x{_HEIGHT} chart: a gray ramp "
        f"with two edges from {_DARK_LEVEL} to {_LIGHT_LEVEL}, one perfectly sharp and one "
        f"blurred by a Gaussian of {_BLUR_SIGMAS['soft']} pixels. Shift is the offset of the 50% "
        "crossing from the true edge, toward the light side. Overshoot is a percentage of the step "
        "height. A pointwise curve cannot alter a sharp edge, but a nonlinear one shifts a soft "
        "edge."
    )
    keys = {
        f"{edge}_{key}": f"{edge}: {title}"
        for edge in _BLUR_SIGMAS
        for key, title in _METRIC_TITLES.items()
    }
    cells = [[str(row["method"]), *(f"{row[key]:z.2f}" for key in keys)] for row in rows]
    yield Table(["Method", *keys.values()], cells, f"recipe{recipe.number}-edges")
    yield Records("edges", rows)
    is_plotted = abs(_OFFSETS) < 6
    panels = {
        f"{edge} edge": {
            label: [dict(zip(_OFFSETS[is_plotted], by_edge[edge][is_plotted], strict=True))]
            for label, by_edge in profiles.items()
        }
        for edge in _BLUR_SIGMAS
    }
    plot = plots.draw_seed_means(
        panels,
        [*recipe.labels, _UNPROCESSED_LABEL],
        "pixels from the edge",
        "fraction of the step height",
    )
    yield Figure(f"recipe{recipe.number}-edges", "Each edge's profile after each front-end", plot)


def build_edge_chart() -> np.ndarray:
    """Return a vertical gray ramp, which gives a broad histogram, with one patch per edge."""
    gray = np.repeat(np.linspace(0.02, 0.8, _HEIGHT)[:, None], _WIDTH, axis=1)
    for edge, blur in _BLUR_SIGMAS.items():
        rows, center = _locate_patch(edge)
        distance = np.arange(-100, 100) + 0.5
        step = scipy.special.ndtr(distance / blur) if blur else distance > 0
        gray[rows, center - 100 : center + 100] = _DARK_LEVEL + (_LIGHT_LEVEL - _DARK_LEVEL) * step
    return np.repeat(gray[..., None], 3, axis=2).astype(np.float32)


def extract_edge_profiles(image: np.ndarray) -> dict[str, np.ndarray]:
    """Return the gray level across each edge of the chart, normalized to the range 0 to 1."""
    profiles = {}
    for edge in _BLUR_SIGMAS:
        rows, center = _locate_patch(edge)
        line = image[rows, center - _MARGIN : center + _MARGIN][50:-50].mean((0, 2), dtype=float)
        step = line[-1] - line[0]
        profiles[edge] = (line - line[0]) / step if abs(step) > 1e-6 else np.full_like(line, np.nan)
    return profiles


def measure_edge(profile: np.ndarray) -> dict[str, float]:
    """Return an edge profile's shift, 10-90% width and overshoot.

    Crossings are interpolated between pixel centers, so a perfect step is 0.8 pixels wide.
    """

    def find_crossing(level: float) -> float:
        index = int(np.argmax(profile >= level))
        return _OFFSETS[index] - (profile[index] - level) / (profile[index] - profile[index - 1])

    overshoot = 100 * max(profile.max() - 1, -profile.min())
    return {
        "shift": find_crossing(0.5),
        "width": find_crossing(0.9) - find_crossing(0.1),
        "overshoot": overshoot,
    }


def _locate_patch(edge: str) -> tuple[slice, int]:
    """Return the rows of an edge's patch, and the column of the edge."""
    column = _WIDTH * (1 + list(_BLUR_SIGMAS).index(edge)) // 3
    return slice(_HEIGHT // 2 - 100, _HEIGHT // 2 + 100), column
