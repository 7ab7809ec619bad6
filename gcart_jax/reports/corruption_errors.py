"""Error rates, mCE and relative mCE (Hendrycks and Dietterich, 2019), against a reference."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from gcart_jax.reports.accuracy import ResultGroup, format_mean_and_sd
from gcart_jax.reports.document import Block, Heading, Records, Table
from gcart_jax.runs.results import Result

_MIN_DENOMINATOR = 1e-9


class CorruptionError(NamedTuple):
    """Percentages for one corruption. A ratio is None unless its denominator is positive."""

    error: float
    ce: float | None
    relative_ce: float | None


def compute_corruption_errors(
    result: Result, reference_results: Sequence[Result]
) -> dict[str, CorruptionError]:
    """Compute each corruption's error rate, CE and relative CE.

    With E the error averaged over severities, CE is E / E_reference, and relative CE is
    (E − E_clean) / (E_reference − E_reference_clean).

    Args:
        result: One run's accuracies.
        reference_results: The reference's, whose errors are averaged. They may be empty.

    Returns:
        The three measures, by corruption.
    """

    def compute_error(results: Sequence[Result], name: str) -> float | None:
        return fmean(100 - fmean(r["corruptions"][name]) for r in results) if results else None

    def compute_degradation(results: Sequence[Result], name: str) -> float | None:
        clean_accuracies = [r["clean"] for r in results if r["clean"] is not None]
        error = compute_error(results, name)
        if error is None or len(clean_accuracies) < len(results):
            return None
        return error - (100 - fmean(clean_accuracies))

    def divide(numerator: float | None, denominator: float | None) -> float | None:
        if numerator is None or denominator is None or denominator < _MIN_DENOMINATOR:
            return None
        return 100 * numerator / denominator

    return {
        name: CorruptionError(
            100 - fmean(accuracies),
            *(
                divide(measure([result], name), measure(reference_results, name))
                for measure in (compute_error, compute_degradation)
            ),
        )
        for name, accuracies in result["corruptions"].items()
    }


def build_error_blocks(group: ResultGroup) -> Iterator[Block]:
    """Yield a table of each method's error rates and, if the group has a reference, its mCEs."""
    names = list(group.first_result["corruptions"])
    if not names:
        return
    reference = group.reference
    reference_results = list(group.results[reference].values()) if reference else []
    header = ["Error (%)", "Seeds", "clean", *names, "mean", "mCE", "relative mCE"]
    rows, records = [], []
    for method, results in group.results.items():
        seed_rows = []
        for seed, result in results.items():
            errors = compute_corruption_errors(result, reference_results)
            clean_error = None if result["clean"] is None else 100 - result["clean"]
            means = CorruptionError._make(map(_average, zip(*errors.values(), strict=True)))
            seed_rows.append([clean_error, *(errors[name].error for name in names), *means])
            keys = group.key_columns | {"method": method.label, "seed": seed}
            keys["against"] = reference.label if reference else None
            records.append(keys | {"corruption": "clean", "error": clean_error})
            records += [
                keys | {"corruption": name} | entry._asdict()
                for name, entry in (errors | {"mean": means}).items()
            ]
        cells = [
            "n/a" if None in column else format_mean_and_sd(list(column))
            for column in zip(*seed_rows, strict=True)
        ]
        rows.append([method.label, str(len(results)), *cells])
    yield Heading("Error rates", 4)
    description = "In percent, as the mean ± s.d. over seeds. The mean is over the corruptions."
    if reference:
        description += (
            f" mCE divides each corruption's error by the mean error of {reference.label}, and "
            "averages the ratios. Relative mCE does so for the increase over the clean error. "
            "Each is n/a unless all its denominators are positive."
        )
    yield description
    column_count = len(header) if reference else len(header) - 2
    rows = [row[:column_count] for row in rows]
    yield Table(header[:column_count], rows, f"{group.file_prefix}-errors")
    yield Records("errors", records)


def _average(values: Sequence[float | None]) -> float | None:
    defined_values = [value for value in values if value is not None]
    return fmean(defined_values) if len(defined_values) == len(values) else None
