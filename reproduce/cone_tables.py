"""The tables of the experiments on CONE's benchmarks, built from records."""

from collections.abc import Mapping
from typing import Any

from gcart_jax.cli.tables import format_table
from gcart_jax.config.schema import Config
from gcart_jax.config.sweeps import SweepPlan
from gcart_jax.reports.collecting import ScoredEnhancer
from gcart_jax.reports.document import Table
from gcart_jax.reports.enhancers import format_equation, format_quality
from gcart_jax.runs.results import QUALITY_METRICS
from reproduce.cone import BENCHMARK_FINGERPRINTS, DATASETS

# The scores of the weights that CONE's authors released: PSNR, no Gaussian SSIM, uniform SSIM.
_AUTHORS_ROW = ["The authors' weights", "", "21.22", "", "0.853", "17.36", "", "0.460"]
Records = Mapping[Config, ScoredEnhancer]


def has_benchmark_photos(record: ScoredEnhancer, dataset: str) -> bool:
    scored_fingerprint = record.final_results[0]["data"]["fingerprint"]
    fingerprints = {record.run.data.training_fingerprint, scored_fingerprint}
    return fingerprints <= BENCHMARK_FINGERPRINTS[dataset]


def build_cone_table(name: str, plans: Mapping[str, SweepPlan], records: Records) -> Table:
    """Build one row for each method or equation, with the scores on both datasets."""
    is_ablation = name == "cone_ablation"
    results: dict[str, dict[str, list[Any]]] = {}
    for dataset, plan in plans.items():
        for config in filter(records.__contains__, plan.configs):
            label = (
                _describe_equation(config)
                if is_ablation
                else config.name.replace(dataset, "DATASET")
            )
            by_dataset = results.setdefault(label, {key: [] for key in DATASETS})
            by_dataset[dataset].append(records[config].final_results[0])
    titles = [*QUALITY_METRICS.values(), *(["(a, b)"] if is_ablation else [])]
    header = ["Equation" if is_ablation else "Config", "Seeds"]
    header += [f"{dataset} {title}" for dataset in DATASETS.values() for title in titles]
    rows = [] if is_ablation else [_AUTHORS_ROW]
    for label, by_dataset in results.items():
        row = [label, " and ".join(dict.fromkeys(str(len(seeds)) for seeds in by_dataset.values()))]
        for seeds in by_dataset.values():
            row += [*format_quality(seeds), *([format_equation(seeds)] if is_ablation else [])]
        rows.append(row)
    return Table(header, rows)


def print_cone_table(name: str, plans: Mapping[str, SweepPlan], records: Records) -> None:
    table = build_cone_table(name, plans, records)
    print("", format_table([table.header, *table.rows]), sep="\n")


def _describe_equation(config: Config) -> str:
    frontend: Any = config.frontend
    if frontend.equation == "none":
        return "none (SCI)"
    return f"{frontend.equation}, {'learned' if frontend.learn_equation else 'fixed'}"
