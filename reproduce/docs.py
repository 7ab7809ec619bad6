"""Write the docs' result tables from the records under results/, and their config reference.

A page marks each table with the lines `<!-- results: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from gcart_jax.config.schema import Config
from gcart_jax.config.sweeps import SweepPlan
from gcart_jax.reports import paper
from gcart_jax.reports.collecting import Recipe, ScoredEnhancer, collect_runs
from gcart_jax.reports.document import render_markdown
from gcart_jax.runs.resolve import find_runs
from gcart_jax.runtime.atomic_write import write_text
from reproduce import tables
from reproduce.adaptation import render_adaptation_table
from reproduce.batch_norm import build_batch_norm_table
from reproduce.cone import CONE_EXPERIMENTS, plan_cone_experiment
from reproduce.cone_tables import build_cone_table, has_benchmark_photos
from reproduce.config_reference import render_config_reference
from reproduce.method_tables import build_cost_table, build_enhancer_table, build_photo_table
from reproduce.records import RESULTS_ROOT, has_settings, read_records

_MARKED_TABLE = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def load_recipes(experiment: str) -> list[Recipe]:
    return collect_runs([RESULTS_ROOT / experiment]).recipes


def load_paper_recipes() -> list[Recipe]:
    """Return the records with the paper's data and recipe, and not those of trial overrides."""
    recipes = load_recipes("paper") if any(find_runs(RESULTS_ROOT / "paper")) else []
    return [recipe for recipe in recipes if paper.has_paper_recipe(recipe.methods[0].first.run)]


def load_cone_records(plans: Mapping[str, SweepPlan]) -> dict[Config, ScoredEnhancer]:
    """Return the records with the settings of `plans` and the photos of the real benchmarks."""
    records = [
        record
        for record in read_records(RESULTS_ROOT / "cone")
        if isinstance(record, ScoredEnhancer)
    ]
    return {
        config: record
        for dataset, plan in plans.items()
        for config in plan.configs
        for record in records
        if has_settings(record, config) and has_benchmark_photos(record, dataset)
    }


def render_table(name: str) -> str:
    """Render the table that a page marks with `name`. The default is an experiment's accuracy."""
    if name == "config_reference":
        return render_config_reference()
    if name == "costs":
        return render_markdown(build_cost_table())
    if name == "adapt":
        return render_adaptation_table()
    if name == "batch_norm":
        return render_markdown(build_batch_norm_table())
    if name == "enhancers":
        return render_markdown(build_enhancer_table())
    if name == "photos":
        return render_markdown(build_photo_table())
    if name == "headline":
        recipes = {
            "ResNet-18, ours": load_paper_recipes(),
            "FastNet, built in": load_recipes("built_in"),
        }
        return render_markdown(tables.build_headline_table(recipes))
    if name in CONE_EXPERIMENTS:
        plans = plan_cone_experiment(name, [], {"data.source": "."})
        return render_markdown(build_cone_table(name, plans, load_cone_records(plans)))
    if name == "paper":
        blocks = [render_markdown(tables.build_paper_table(r)) for r in load_paper_recipes()]
        return "\n\n".join(blocks) or "No run with the paper's recipe is recorded yet."
    return render_markdown(tables.build_accuracy_table(load_recipes(name)))


def render_pages() -> dict[Path, str]:
    """Return the text of each page, with every marked table rebuilt."""
    root = RESULTS_ROOT.parent
    return {
        path: _MARKED_TABLE.sub(
            lambda match: f"{match[1]}{render_table(match[2])}\n{match[3]}", path.read_text("utf-8")
        )
        for path in (root / "README.md", *sorted(root.glob("docs/*.md")))
    }


if __name__ == "__main__":
    for page_path, text in render_pages().items():
        write_text(page_path, text)
