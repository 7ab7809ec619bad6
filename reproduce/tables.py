"""Accuracy tables, built from records."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from gcart_jax.cli.tables import format_table
from gcart_jax.config.schema import Config
from gcart_jax.reports import paper
from gcart_jax.reports.accuracy import compute_column_means, format_mean_and_sd
from gcart_jax.reports.collecting import CompletedRun, Method, Recipe, group_runs
from gcart_jax.reports.document import Table

PAPER_COLUMNS = ("Clean", "Brightness", "Contrast", "Darken")
CIFAR_10_1_SOURCE = "cifar10.1"
_CAMERA_COLUMN, _CIFAR_10_1_COLUMN = "Camera", "CIFAR-10.1"
_PUBLISHED = "ResNet-18, published"
_HEADLINE_METHODS = ("baseline", "gcart", "gcart_plus", "gcart_plus_long")
_COLUMNS = (*PAPER_COLUMNS, _CAMERA_COLUMN, _CIFAR_10_1_COLUMN)


def get_scores(method: Method) -> dict[str, list[float]]:
    """Return each column's accuracy for every seed of `method` that has it."""
    scores: dict[str, list[float]] = {name: [] for name in _COLUMNS}
    for record in method.seeds.values():
        for result in record.final_results:
            if result.get("adapt_batch_norm"):
                continue
            accuracies = compute_column_means(result)
            is_main_set = result["data"]["fingerprint"] == record.run.data.scoring_fingerprint
            if is_main_set and result["suite"] == "paper":
                for name in PAPER_COLUMNS:
                    scores[name].append(accuracies[name.lower()])
            elif is_main_set and result["suite"] == "camera":
                scores[_CAMERA_COLUMN].append(accuracies["mean"])
            elif result["data"]["source"] == CIFAR_10_1_SOURCE:
                scores[_CIFAR_10_1_COLUMN].append(accuracies["clean"])
    return scores


def build_accuracy_table(recipes: Sequence[Recipe]) -> Table:
    """Build one row for each method, with the mean and s.d. over its seeds."""
    scores = {method: get_scores(method) for recipe in recipes for method in recipe.methods}
    names = [name for name in _COLUMNS if any(row[name] for row in scores.values())]
    rows = [
        [method.label, str(len(method.seeds)), *(format_mean_and_sd(row[name]) for name in names)]
        for method, row in scores.items()
    ]
    return Table(["Method", "Seeds", *names], rows)


def build_paper_table(recipe: Recipe) -> Table:
    """Build each method's row, followed by the paper's row and the difference where it has one."""
    rows = []
    for method in recipe.methods:
        scores = [get_scores(method)[name] for name in PAPER_COLUMNS]
        rows.append([method.label, str(len(method.seeds)), *map(format_mean_and_sd, scores)])
        if method.paper_name:
            published = (paper.TABLE_1 | paper.TABLE_2)[method.paper_name]
            differences = (
                fmean(actual) - mean for actual, (mean, _) in zip(scores, published, strict=True)
            )
            rows.append(["↳ paper", "3", *(f"{mean:.2f} ± {sd:.2f}" for mean, sd in published)])
            rows.append(["↳ difference", "", *(f"{value:+.2f}" for value in differences)])
    return Table(["Method", "Seeds", *PAPER_COLUMNS], rows)


def build_headline_table(recipes: Mapping[str, Sequence[Recipe]]) -> Table:
    """Build the paper's main rows, then ours, from the recipes of each backbone label."""
    published = paper.TABLE_1 | paper.TABLE_2
    means = {name: [mean for mean, _ in row] for name, row in published.items()}
    rows = [(name, _PUBLISHED, 3, means[name]) for name in ("baseline", "gcart")]
    best = [max(column) for column in zip(*means.values(), strict=True)]
    rows.append(("Best of nine, by column", _PUBLISHED, 3, best))
    for label, group in recipes.items():
        rows += [
            (
                method.label,
                label,
                len(method.seeds),
                [fmean(scores[c]) for c in PAPER_COLUMNS],
            )
            for recipe in group
            for method in recipe.methods
            if method.label in _HEADLINE_METHODS and (scores := get_scores(method))["Clean"]
        ]
    return Table(
        ["Method", "Backbone", "Seeds", *PAPER_COLUMNS],
        [[name, label, str(count), *(f"{v:.2f}" for v in row)] for name, label, count, row in rows],
    )


def print_accuracy_tables(records: dict[Config, CompletedRun]) -> None:
    recipes = group_runs(records.values())
    table = build_accuracy_table(recipes)
    print(
        "\nAccuracy (%), as the mean ± s.d. over seeds",
        format_table([table.header, *table.rows]),
        sep="\n",
    )
    for recipe in recipes:
        if any(method.paper_name for method in recipe.methods):
            table = build_paper_table(recipe)
            is_comparable = paper.has_paper_recipe(recipe.methods[0].first.run)
            caveat = "" if is_comparable else ". These runs do not use the paper's data and recipe."
            print(
                f"\nBeside the paper{caveat}", format_table([table.header, *table.rows]), sep="\n"
            )
