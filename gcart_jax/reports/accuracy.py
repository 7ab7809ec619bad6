"""The paper's Tables 1 and 2 and Figure 1, for each suite and dataset of a recipe's results."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import NamedTuple

from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.datasets.sources import describe_source
from gcart_jax.reports import paper, plots
from gcart_jax.reports.collecting import Method, Recipe
from gcart_jax.reports.document import Block, Figure, Heading, Records, Table
from gcart_jax.reports.statistics import (
    PairedDifference,
    compute_paired_difference,
    format_interval,
    format_p_value,
)
from gcart_jax.runs.resolve import shorten_path
from gcart_jax.runs.results import Result

ResultsBySeed = dict[int, Result]
_Differences = dict[tuple[Method, Method], dict[str, PairedDifference]]
"""For each method and its baseline or reference, the difference in each column."""


@dataclass(frozen=True)
class ResultGroup:
    """A recipe's final results on one suite and one dataset."""

    recipe: Recipe
    results: dict[Method, ResultsBySeed]
    file_prefix: str = ""
    """The start of the names of this group's files, such as recipe1-paper."""

    @property
    def classes(self) -> list[str]:
        return self.recipe.methods[0].first.run.data.classes

    @property
    def reference(self) -> Method | None:
        """The recipe's reference or else a baseline, preferably the paper's, if it has results."""
        baselines = sorted(
            (method for method in self.recipe.methods if method.is_baseline),
            key=lambda method: method.config.augment != ClassifierConfig.augment,
        )
        candidates = [self.recipe.reference] if self.recipe.reference else baselines
        return next((method for method in candidates if method in self.results), None)

    @property
    def first_result(self) -> Result:
        """One of the results, which all have the same suite and dataset."""
        results_by_seed = next(iter(self.results.values()))
        return next(iter(results_by_seed.values()))

    @property
    def is_default_data(self) -> bool:
        """Whether the dataset is the split that the runs' configs score on."""
        default_fingerprint = self.recipe.methods[0].first.run.data.scoring_fingerprint
        return self.first_result["data"]["fingerprint"] == default_fingerprint

    @property
    def key_columns(self) -> dict[str, object]:
        """The CSV columns that identify this group."""
        data = self.first_result["data"]
        keys = {"recipe": self.recipe.number, "suite": self.first_result["suite"]}
        suite_digest = _get_suite_digest(self.first_result)
        if suite_digest:
            keys["suite_code"] = suite_digest
        return keys | {"data": format_source(data["source"]), "fingerprint": data["fingerprint"]}

    @property
    def column_names(self) -> list[str]:
        """The accuracy columns that any of the results has."""
        results = (result for by_seed in self.results.values() for result in by_seed.values())
        return list(
            dict.fromkeys(name for result in results for name in compute_column_means(result))
        )

    def get_column(self, method: Method, name: str) -> dict[int, float]:
        """Return a method's accuracy in one column, by seed, for the seeds that have it."""
        rows = {seed: compute_column_means(result) for seed, result in self.results[method].items()}
        return {seed: row[name] for seed, row in rows.items() if name in row}


class _Section(NamedTuple):
    title: str
    file_suffix: str
    methods: list[Method]


def group_results(recipe: Recipe) -> list[ResultGroup]:
    """Group by suite and dataset. The default dataset comes first, and in it the paper's suite.

    A method's results with adapted BatchNorm form another method, which follows it.
    """
    results: dict[tuple[bool, str, str, str], dict[Method, ResultsBySeed]] = {}
    for method in recipe.methods:
        rows = [
            (result.get("adapt_batch_norm") or 0, seed, result)
            for seed, completed_run in method.seeds.items()
            for result in completed_run.final_results
        ]
        variants = {0: method}
        for batch_size, seed, result in sorted(rows, key=lambda row: row[:2]):
            label = f"{method.label} + test-time BatchNorm ({batch_size})"
            variant = variants.setdefault(batch_size, replace(method, label=label, paper_name=None))
            suite = result["suite"]
            key = suite != "paper", suite, result["data"]["fingerprint"], _get_suite_digest(result)
            results.setdefault(key, {}).setdefault(variant, {})[seed] = result
    unnamed_groups = [ResultGroup(recipe, results[key]) for key in sorted(results)]
    counts: Counter[str] = Counter()
    groups = []
    for group in sorted(unnamed_groups, key=lambda group: not group.is_default_data):
        suite = re.sub(r"[^\w+]", "_", group.first_result["suite"])
        if group.first_result["data"]["split"] == "holdout":  # Never mistaken for test scores.
            suite += "-holdout"
        counts[suite.lower()] += 1  # A file system may ignore case.
        suffix = f"-{counts[suite.lower()]}" if counts[suite.lower()] > 1 else ""
        groups.append(replace(group, file_prefix=f"recipe{recipe.number}-{suite}{suffix}"))
    return groups


def build_accuracy_blocks(group: ResultGroup) -> Iterator[Block]:
    """Yield the accuracy tables, plots, paired differences and CSV records of `group`."""
    result = group.first_result
    suite_digest = _get_suite_digest(result)
    code = f" (code {suite_digest[:8]})" if suite_digest else ""
    images = f"{result['count']:,} {result['data']['split']} images"
    source = format_source(result["data"]["source"])
    yield Heading(f"The {result['suite']} suite{code} on {images} of {source}", 3)
    yield (
        "Accuracy in percent at the last epoch, as the mean ± s.d. over seeds. "
        "Each corruption is averaged over its severities."
    )
    differences = _compute_differences(group)
    reference = group.recipe.reference
    if reference and differences:
        yield _describe_comparisons(reference, differences)
    sections = _split_into_sections(group)
    for section in sections:
        suffix = ""
        if len(sections) > 1:
            yield Heading(section.title, 4)
            suffix = f"-{section.file_suffix}"
        table_name = f"{group.file_prefix}-accuracy{suffix}"
        yield _build_means_table(group, section.methods, differences, table_name)
        if result["corruptions"]:
            name = f"{group.file_prefix}-severity{suffix}"
            yield _build_severity_figure(group, section.methods, name)
    if differences and reference:
        yield _build_difference_figure(group, reference, differences)
    elif differences:
        yield from _build_baseline_blocks(group, differences)
    yield from _build_records(group, differences)


def format_source(source: str) -> str:
    """Return a dataset's name without its local directories, since reports are shared."""
    return shorten_path(describe_source(source))


def compute_column_means(result: Result) -> dict[str, float]:
    """Return the clean accuracy and each corruption's mean over its severities, by column name."""
    means = {"clean": result["clean"]}
    means |= {name: fmean(row) for name, row in result["corruptions"].items()}
    if result["suite"] != "paper":
        means["mean of the subset" if result["missing"] else "mean"] = result["mean"]
    means |= {f"extra: {name}": fmean(row) for name, row in result["extras"].items()}
    return {name: value for name, value in means.items() if value is not None}


def format_mean_and_sd(values: list[float], decimals: int = 2) -> str:
    """Format `values` as `mean ± s.d.`, or a single value alone."""
    statistics = [fmean(values), stdev(values)] if len(values) > 1 else values
    return " ± ".join(f"{value:.{decimals}f}" for value in statistics)


def _get_suite_digest(result: Result) -> str:
    """Return the digest of the plug-in that defined the suite, or "" for a built-in suite."""
    return result.get("plugins", {}).get("suite", "")


def _split_into_sections(group: ResultGroup) -> list[_Section]:
    """Return the non-empty ones of the paper's two tables and a table of all other methods."""
    if group.recipe.reference:
        return [_Section("All methods", "table", list(group.results))]
    learned = [method for method in group.results if method.paper_name in paper.TABLE_1]
    classical = [method for method in group.results if method.paper_name in paper.TABLE_2]
    others = [method for method in group.results if method.paper_name is None]
    sections = [
        _Section("Table 1: learned", "learned", learned),
        _Section("Table 2: classical", "classical", classical),
        _Section("Methods that are not in the paper", "table", others),
    ]
    return [section for section in sections if section.methods]


def _build_means_table(
    group: ResultGroup, methods: list[Method], differences: _Differences, table_name: str
) -> Table:
    names = group.column_names
    reference = group.recipe.reference
    is_paper_evaluation = group.is_default_data and group.first_result["suite"] == "paper"
    rows = []
    for method in methods:
        cells = [format_mean_and_sd([*group.get_column(method, name).values()]) for name in names]
        rows.append([method.label, str(len(group.results[method])), *cells])
        if is_paper_evaluation and method.paper_name and paper.has_paper_recipe(method.first.run):
            published = (paper.TABLE_1 | paper.TABLE_2)[method.paper_name]
            published_cells = [f"{mean:.2f} ± {sd:.2f}" for mean, sd in published]
            rows.append(["↳ in the paper", "3", *published_cells])
        if reference and (method, reference) in differences:
            entries = [differences[method, reference].get(name) for name in names]
            pair_count = max(entry.pairs for entry in entries if entry)
            cells = [
                format_interval(e.difference, e.corrected_margin) if e else "" for e in entries
            ]
            rows.append([f"↳ vs. {reference.label}", str(pair_count), *cells])
            if pair_count > 1:
                cells = [format_p_value(e.corrected_p_value) if e else "" for e in entries]
                rows.append(["↳ corrected p", "", *cells])
    return Table(["Method", "Seeds", *names], rows, table_name)


def _pair_with_baselines(group: ResultGroup) -> Iterator[tuple[Method, Method]]:
    for method in group.results:
        baselines = group.recipe.get_baselines(method)
        yield from ((method, baseline) for baseline in baselines if baseline in group.results)


def _compute_differences(group: ResultGroup) -> _Differences:
    """Compare each pair in each column with a shared seed. All the tests form one family."""
    samples = {}
    names = group.column_names
    for pair in _pair_with_baselines(group):
        for name in names:
            columns = [group.get_column(method, name) for method in pair]
            if seeds := sorted(columns[0].keys() & columns[1].keys()):
                samples[pair, name] = [[column[seed] for seed in seeds] for column in columns]
    comparison_count = sum(len(scores) > 1 for scores, _ in samples.values())
    differences: _Differences = {}
    for (pair, name), (scores, baseline_scores) in samples.items():
        entry = compute_paired_difference(scores, baseline_scores, comparison_count)
        differences.setdefault(pair, {})[name] = entry
    return differences


def _describe_comparisons(reference: Method, differences: _Differences) -> str:
    count = max(entry.comparisons or 0 for row in differences.values() for entry in row.values())
    text = f"Differences from {reference.label} are in percentage points, paired by seed."
    if not count:
        return f"{text} Intervals and p-values need at least two shared seeds."
    return (
        f"{text} The 95% intervals and the p-values are of two-sided paired t-tests, with "
        f"Bonferroni's correction for the table's {count} comparison{'s' * (count > 1)}."
    )


def _build_difference_figure(
    group: ResultGroup, reference: Method, differences: _Differences
) -> Figure:
    panels = {
        name: {
            method.label: {
                "points": row[name].difference,
                "margin": row[name].corrected_margin or 0,
            }
            for (method, _), row in differences.items()
            if name in row
        }
        for name in group.column_names
    }
    description = f"Differences from {reference.label}, with corrected 95% intervals"
    plot = plots.draw_intervals(panels, f"points over {reference.label}")
    return Figure(f"{group.file_prefix}-differences", description, plot)


def _build_baseline_blocks(group: ResultGroup, differences: _Differences) -> Iterator[Block]:
    names = group.column_names
    rows = []
    for (method, baseline), row in differences.items():
        pair_count = max(entry.pairs for entry in row.values())
        cells = {name: format_interval(e.difference, e.margin) for name, e in row.items()}
        labels = [method.label, baseline.label, str(pair_count)]
        rows.append([*labels, *(cells.get(name, "") for name in names)])
    yield Heading("Difference from the baseline", 4)
    yield (
        "In percentage points, paired by seed, with a 95% t interval if there are at least two "
        "pairs. These intervals are not corrected for multiple comparisons; those of "
        "--reference are."
    )
    yield Table(["Method", "Baseline", "Pairs", *names], rows, f"{group.file_prefix}-differences")


def _build_severity_figure(group: ResultGroup, methods: list[Method], name: str) -> Figure:
    baselines = [baseline for method, baseline in _pair_with_baselines(group) if method in methods]
    methods = [method for method in group.results if method in (*baselines, *methods)]
    panels = {
        corruption: {
            method.label: [
                dict(enumerate([result["clean"], *result["corruptions"][corruption]]))
                for result in group.results[method].values()
            ]
            for method in methods
        }
        for corruption in group.first_result["corruptions"]
    }
    labels = list(
        dict.fromkeys([*group.recipe.labels, *(method.label for method in group.results)])
    )
    plot = plots.draw_seed_means(panels, labels, "severity (0 is clean)", "accuracy (%)")
    return Figure(name, "Figure 1: accuracy against severity, mean and s.d. over seeds", plot)


def _build_records(group: ResultGroup, differences: _Differences) -> Iterator[Records]:
    names = group.column_names
    mean_rows = []
    cell_rows = []
    for method, results in group.results.items():
        keys = group.key_columns | {"method": method.label}
        for name in names:
            values = list(group.get_column(method, name).values())
            if values:
                sd = stdev(values) if len(values) > 1 else None
                mean_rows.append(
                    keys | {"column": name, "seeds": len(values), "mean": fmean(values), "sd": sd}
                )
        for seed, result in results.items():
            cells = [("clean", 0, result["clean"])]
            for name, accuracies in (result["corruptions"] | result["extras"]).items():
                cells += [(name, *cell) for cell in enumerate(accuracies, start=1)]
            cell_rows += [
                keys | {"seed": seed, "corruption": name, "severity": severity, "accuracy": value}
                for name, severity, value in cells
            ]
    yield Records("accuracy", mean_rows)
    yield Records("cells", cell_rows)
    for (method, baseline), row in differences.items():
        keys = group.key_columns | {"method": method.label, "against": baseline.label}
        rows = [keys | {"column": name} | entry._asdict() for name, entry in row.items()]
        yield Records("differences", rows)
