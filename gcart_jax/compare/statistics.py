"""Scores, paired confidence intervals and a verdict, from each method's hits on the same images."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

NO_FRONTEND = "none"
"""The name of the reference method, which is the model alone."""
NOT_SCORED = -1
"""The prediction and the hit of an image in a cell that it was not scored on."""
_SIGNIFICANCE_LEVEL = 0.05
_MAX_INFORMATIVE_MARGIN = 5  # In points. A wider margin could hide a useful gain.
# The points of clean score that a recommended front-end may lose. Without labels, every changed
# prediction counts as a loss, although about half of the changes are corrections.
_MAX_CLEAN_LOSS = 1.0
_MAX_UNLABELED_CLEAN_LOSS = 3.0

Gain = Mapping[str, float]
"""A mean difference, `points`, and the half-width of its confidence interval, `margin`."""


def summarize_hits(
    hits: Mapping[str, np.ndarray],
    corruptions: Sequence[str],
    latencies: Sequence[float],
    is_labeled: bool,
) -> dict[str, Any]:
    """Compute each method's scores and its gains over `NO_FRONTEND`, and recommend one method.

    Args:
        hits: For each method, an (image, cell) array of 1, 0 or `NOT_SCORED`. Cell 0 is clean.
        corruptions: The corruption name of each cell after the first.
        latencies: Each method's seconds per image, in the order of `hits`.
        is_labeled: Whether a hit is a correct prediction, and not agreement with the clean one.

    Returns:
        The result's entries `methods`, `recommended` and `verdict`.
    """
    comparison_count = max(len(hits) - 1, 1)
    cell_names = np.array(corruptions)
    methods = {}
    for (method, method_hits), latency in zip(hits.items(), latencies, strict=True):
        corrupted_hits = method_hits[:, 1:]
        scores: dict[str, Any] = {
            "clean": _compute_hit_percentage(method_hits[:, 0]),
            "mean": _compute_hit_percentage(corrupted_hits),
            "corruptions": {
                name: _compute_hit_percentage(corrupted_hits[:, cell_names == name])
                for name in dict.fromkeys(corruptions)
            },
            "milliseconds": 1000 * latency,
        }
        if method != NO_FRONTEND:
            differences = method_hits - hits[NO_FRONTEND]
            scores["clean_gain"] = compute_paired_interval(differences[:, 0], comparison_count)
            if corruptions:
                cell_counts = (corrupted_hits != NOT_SCORED).sum(1)
                mean_differences = differences[:, 1:].sum(1) / cell_counts
                scores["mean_gain"] = compute_paired_interval(mean_differences, comparison_count)
        methods[method] = scores
    return {"methods": methods, **_build_verdict(methods, is_labeled)}


def compute_paired_interval(differences: np.ndarray, comparison_count: int) -> dict[str, float]:
    """Return the mean of the per-image `differences` and its margin, in percentage points.

    The normal interval is Bonferroni-corrected, so that `comparison_count` of them hold jointly at
    95%. Half a win and half a loss are added to the sum of squares (Agresti and Min, 2005), so that
    a small sample of equal differences does not give a margin of 0.
    """
    image_count = len(differences)
    mean = float(np.mean(differences))
    variance = (np.square(differences - mean).sum() + 1) / image_count
    critical_value = NormalDist().inv_cdf(1 - _SIGNIFICANCE_LEVEL / (2 * comparison_count))
    margin = critical_value * (variance / image_count) ** 0.5
    return {"points": 100 * mean, "margin": 100 * float(margin)}


def format_gain(gain: Gain) -> str:
    """Format a result of `compute_paired_interval`, as in `+4.0 ± 0.3`."""
    return f"{gain['points']:+.1f} ± {gain['margin']:.1f}"


def diagnose_degenerate_model(
    predictions: np.ndarray, hits: np.ndarray, output_count: int | None
) -> dict[str, str]:
    """Return the verdict for a model that is constant or at chance level, and otherwise {}.

    Args:
        predictions: The top-1 outputs, of shape (method, image, cell).
        hits: The hits, of the same shape.
        output_count: The model's number of outputs, or None if the images have no labels.
    """
    if output_count and is_at_chance_level(hits, output_count):
        cause = "scores no better than chance"
    elif len(set(predictions.flat) - {NOT_SCORED}) == 1:
        cause = "predicts the same class for every image"
    else:
        return {}
    verdict = (
        f"No front-end is recommended, because the model {cause}. "
        "Check its class names, input size and normalization."
    )
    return {"recommended": NO_FRONTEND, "verdict": verdict}


def is_at_chance_level(hits: np.ndarray, output_count: int) -> bool:
    """Return whether the best clean accuracy is at most one standard error above chance."""
    chance = 1 / output_count
    standard_error = (chance * (1 - chance) / hits.shape[1]) ** 0.5
    return bool(hits[..., 0].mean(1).max() <= chance + standard_error)


def _compute_hit_percentage(hits: np.ndarray) -> float | None:
    scored_hits = hits[hits != NOT_SCORED]
    return 100 * float(scored_hits.mean()) if scored_hits.size else None


def _build_verdict(methods: Mapping[str, Mapping[str, Any]], is_labeled: bool) -> dict[str, str]:
    gains = {
        name: scores.get("mean_gain", scores["clean_gain"])
        for name, scores in methods.items()
        if name != NO_FRONTEND
    }
    improving = [name for name, gain in gains.items() if gain["points"] > gain["margin"]]

    def keeps_clean_score(name: str) -> bool:
        gain = methods[name]["clean_gain"]
        max_loss = min(_MAX_CLEAN_LOSS, gain["margin"]) if is_labeled else _MAX_UNLABELED_CLEAN_LOSS
        return -gain["points"] <= max_loss + 1e-9

    def is_harmful(name: str) -> bool:
        # Without labels the clean score can only decrease, so that alone is no evidence of harm.
        has_clean_loss = is_labeled and is_significant_loss(methods[name]["clean_gain"])
        return name not in improving and (is_significant_loss(gains[name]) or has_clean_loss)

    harmful = list(filter(is_harmful, gains))
    eligible = list(filter(keeps_clean_score, improving))
    best = max(eligible or improving, key=lambda name: gains[name]["points"], default=NO_FRONTEND)
    margins = [gain["margin"] for name, gain in gains.items() if name not in harmful]
    sentences = [] if eligible else ["No front-end is recommended."]
    if eligible:
        sentences.append(f"{best} is recommended: {_format_effect(methods[best])}.")
    elif improving:
        sentences.append(f"{best} gives {_format_effect(methods[best])}.")
        if is_significant_loss(methods[best]["clean_gain"]):
            sentences.append("The loss on clean images is significant.")
        else:
            sentences.append(
                "The loss on clean images exceeds the tolerance but is not significant, so score "
                "more images."
            )
    elif margins:
        is_underpowered = min(margins) > _MAX_INFORMATIVE_MARGIN
        caveat = ", but the sample is too small to rule out a gain" if is_underpowered else ""
        sentences.append(f"No gain exceeds its margin{caveat}.")
    sentences += [f"{name} lowers the score: {_format_effect(methods[name])}." for name in harmful]
    if not eligible:
        sentences.append("For night photos, fine-tune the model with gcart adapt.")
    return {"recommended": best if eligible else NO_FRONTEND, "verdict": " ".join(sentences)}


def is_significant_loss(gain: Gain) -> bool:
    """Return whether the whole confidence interval of `gain` is below 0."""
    return -gain["points"] > gain["margin"]


def _format_effect(scores: Mapping[str, Any]) -> str:
    clean_gain = format_gain(scores["clean_gain"])
    if "mean_gain" not in scores:
        return f"{clean_gain} points on clean images"
    corrupted_gain = format_gain(scores["mean_gain"])
    return f"{corrupted_gain} points on corrupted images, and {clean_gain} on clean images"
