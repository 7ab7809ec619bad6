"""Formats an enhancer's results: PSNR and SSIM on pairs, or the tone checks on other photos."""

from collections.abc import Mapping
from typing import Any

from gcart_jax.cli.tables import describe_overlap, format_table
from gcart_jax.enhancement.tone_checks import TONE_CHECKS, list_failed_checks
from gcart_jax.runs.results import QUALITY_METRICS


def format_quality_result(result: Mapping[str, Any], list_pairs: bool) -> str:
    """Format `result` with a title. `list_pairs` adds a row per pair above the mean."""
    subject = result["name"] + (f" at step {result['step']}" if "step" in result else "")
    source = result["data"]["source"]
    if result["suite"] == "pairs":
        pairs = "held-out pairs" if result["data"].get("split") == "holdout" else "pairs"
        title = f"Quality of {subject} on the {pairs} in {source}"
        rows = _build_pair_rows(result, list_pairs)
    else:
        title = f"Night-photo tone checks of {subject} on {source}, which has no references"
        rows = _build_tone_check_rows(result)
    is_excluded = result.get("repeats_left_out")
    consequence = "and are left out" if is_excluded else "though without their references"
    return "\n".join([title, *describe_overlap(result, consequence), format_table(rows)])


def _build_pair_rows(result: Mapping[str, Any], list_pairs: bool) -> list[list[str]]:
    named_scores = list(result["photos"].items()) if list_pairs else []
    rows = [["photo", *QUALITY_METRICS.values()]]
    for name, scores in [*named_scores, ("mean", result)]:
        ssim_cells = [f"{scores[metric]:.3f}" for metric in ("ssim", "ssim_uniform")]
        rows.append([name, f"{scores['psnr']:.2f}", *ssim_cells])
    return rows


def _build_tone_check_rows(result: Mapping[str, Any]) -> list[list[str]]:
    rows = [["photo", *TONE_CHECKS, "all four"]]
    for name, measures in result["photos"].items():
        failed = list_failed_checks(measures)
        cells = [f"{measures[check]:.1f}{'*' if check in failed else ' '}" for check in TONE_CHECKS]
        rows.append([name, *cells, "no" if failed else "yes"])
    pass_rates = [f"{rate:.0f} " for rate in result["checks"].values()]
    rows.append(["% that pass (* fails)", *pass_rates, f"{result['passed']:.0f}"])
    return rows
