"""Each method's training metrics and test accuracy, as functions of the epoch."""

from collections.abc import Iterator

from gcart_jax.reports import plots
from gcart_jax.reports.accuracy import compute_column_means
from gcart_jax.reports.collecting import CompletedRun, Recipe
from gcart_jax.reports.document import Block, Figure, Heading, Records


def build_learning_blocks(recipe: Recipe) -> Iterator[Block]:
    """Yield the learning curves, and the accuracy of earlier checkpoints if any were scored."""
    yield from _build_training_blocks(recipe)
    yield from _build_robustness_blocks(recipe)


def _build_training_blocks(recipe: Recipe) -> Iterator[Block]:
    titles = {"loss": "training loss", "accuracy": "training accuracy (%)"}
    runs = (run for method in recipe.methods for run in method.seeds.values())
    if any("holdout_accuracy" in row for run in runs for row in run.metrics):
        titles["holdout_accuracy"] = "holdout accuracy (%)"
    panels = {
        title: {
            method.label: [
                {row["epoch"]: row.get(key) for row in completed_run.metrics}
                for completed_run in method.seeds.values()
            ]
            for method in recipe.methods
        }
        for key, title in titles.items()
    }
    yield Heading("Learning curves", 3)
    yield Figure(
        f"recipe{recipe.number}-learning",
        "Loss and accuracy on the augmented training images",
        plots.draw_seed_means(panels, recipe.labels, "epoch"),
    )
    rows = [
        {"recipe": recipe.number, "method": method.label, "seed": seed} | row
        for method in recipe.methods
        for seed, completed_run in method.seeds.items()
        for row in completed_run.metrics
    ]
    yield Records("learning", rows)


def _build_robustness_blocks(recipe: Recipe) -> Iterator[Block]:
    panels: dict[str, dict[str, list[plots.Series]]] = {}
    for method in recipe.methods:
        for seed, completed_run in method.seeds.items():
            by_epoch = _get_accuracies_by_epoch(completed_run)
            if len(by_epoch) < 2:
                continue
            for name in next(iter(by_epoch.values())):
                series = {epoch: row[name] for epoch, row in by_epoch.items()}
                panels.setdefault(name, {}).setdefault(method.label, []).append(series)
            keys = {"recipe": recipe.number, "method": method.label, "seed": seed}
            rows = [keys | {"epoch": epoch} | by_epoch[epoch] for epoch in sorted(by_epoch)]
            yield Records("robustness", rows)
    if panels:
        yield Heading("Robustness over training", 3)
        yield "Accuracy on the paper suite, for the runs whose earlier checkpoints were scored."
        plot = plots.draw_seed_means(panels, recipe.labels, "epoch", "accuracy (%)")
        yield Figure(f"recipe{recipe.number}-robustness", "Accuracy of each checkpoint", plot)


def _get_accuracies_by_epoch(completed_run: CompletedRun) -> dict[float, dict[str, float]]:
    """Return the results of the paper suite on the run's default dataset."""
    run = completed_run.run
    return {
        run.config.train.epochs * result["step"] / completed_run.last_step: compute_column_means(
            result
        )
        for result in completed_run.results
        if result["suite"] == "paper"
        and not result.get("adapt_batch_norm")
        and result["data"]["fingerprint"] == run.data.scoring_fingerprint
    }
