"""Run and record `gcart adapt`'s experiment, and build the docs' table from its records.

python -m reproduce.adaptation SETS EXDARK_CROPS

SETS is the output of benchmarks.guard_sets, and EXDARK_CROPS that of benchmarks.exdark_crops. Each
run trains on SETS/validation without labels. It is scored on SETS/test and EXDARK_CROPS/test.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np

from gcart_jax.cli.main import report_errors
from gcart_jax.cli.terminal import ProgressBar, prepare_process
from gcart_jax.compare.adaptation.scoring import (
    OutputClasses,
    ScoringSet,
    predict_scoring_set,
    restore_original_model,
    summarize_predictions,
)
from gcart_jax.compare.adaptation.task import prepare_adaptation
from gcart_jax.compare.statistics import format_gain
from gcart_jax.config.adaptation import AdaptConfig
from gcart_jax.config.loading import load_config
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.class_names import parse_label, read_class_names
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.inference.classifier import Model
from gcart_jax.runtime.atomic_write import write_json
from gcart_jax.training.run import train_task
from reproduce.records import RESULTS_ROOT

RECORDS_DIRECTORY = RESULTS_ROOT / "adapt"
_RUNS = {
    "resnet18-seed42": ("timm/resnet18.a1_in1k", 42),
    "resnet18-seed43": ("timm/resnet18.a1_in1k", 43),
    "resnet18-seed44": ("timm/resnet18.a1_in1k", 44),
    "resnet50-seed42": ("microsoft/resnet-50", 42),
}
_SIZE = (128, 128)
_ROWS = {
    "Night": ("night", "clean"),
    "Night, without people": ("night_without_people", "clean"),
    "Day, clean": ("day", "clean"),
    "Day, `camera` suite": ("day", "mean"),
}


def record_runs(sets: Path, crops: Path, names: Sequence[str], runs_directory: Path) -> None:
    """Train, score and record each of `names` that has no record yet."""
    prepare_process()
    original_predictions: dict[tuple[str, str], np.ndarray] = {}
    for name in names:
        record_path = RECORDS_DIRECTORY / f"{name}.json"
        if record_path.exists():
            continue
        model_name, seed = _RUNS[name]
        overrides = {
            "backbone.pretrained": model_name,
            "data.source": str(sets / "validation"),
            "data.size": _SIZE,
            "adapt.labels": False,
            "seed": seed,
        }
        config = cast(AdaptConfig, load_config(["adapt"], overrides))
        task, _ = prepare_adaptation(config, runs_directory / name)
        with ProgressBar() as bar:
            run = train_task(task, runs_directory / name, bar.show_training)
            adapted = Model.from_checkpoint(run, *run.load_variables())
            scores = _score_model(adapted, sets, crops, original_predictions, bar)
        settings = {key: config.to_dict()[key] for key in ("train", "adapt")}
        write_json(record_path, {"model": model_name, "seed": seed, **settings, **scores})
    print(render_adaptation_table())


def _score_model(
    adapted: Model,
    sets: Path,
    crops: Path,
    original_predictions: dict[tuple[str, str], np.ndarray],
    bar: ProgressBar,
) -> dict[str, Any]:
    """Return the scores of each set. `original_predictions` is a cache that the seeds share."""
    original = restore_original_model(adapted)
    # The directories of SETS are in label order, so their names need no library's class list.
    wordnet_ids = [parse_label(name) for name in sorted(path.name for path in sets.glob("*/n*"))]
    scores = {}
    for name, source, suite, output_names in (
        ("night", crops, "clean", read_class_names(crops / "classes.txt")),
        ("day", sets, "camera", wordnet_ids),
    ):
        data = DataConfig(str(source), size=_SIZE, crop=adapted.run.config.data.crop)
        split, overlap_count = load_evaluation_split(data).remove_overlap(
            adapted.run.load_training_images()
        )
        classes = OutputClasses(output_names, len(output_names), is_pooled=name == "night")
        expected = classes.match(split, "rebuild the set")[0][split.labels]
        scoring_set = ScoringSet(split, suite, overlap_count, classes, expected)
        key = (original.digest, name)
        if key not in original_predictions:
            original_predictions[key] = predict_scoring_set(
                original, scoring_set, bar.show_evaluation
            )
        before = original_predictions[key]
        after = predict_scoring_set(adapted, scoring_set, bar.show_evaluation)
        scores[name] = summarize_predictions(before, after, scoring_set)
        if name == "night":
            rows = split.labels != split.classes.index("people")
            subset = replace(scoring_set, expected_outputs=expected[rows])
            scores["night_without_people"] = summarize_predictions(
                before[rows], after[rows], subset
            )
    return scores


def render_adaptation_table() -> str:
    """Render each model's mean scores over its recorded seeds, and each seed's gain."""
    records_by_model: dict[str, list[Mapping[str, Any]]] = {}
    for path in sorted(RECORDS_DIRECTORY.glob("*.json")):
        record = json.loads(path.read_bytes())
        records_by_model.setdefault(record["model"], []).append(record)
    if not records_by_model:
        return "No run is recorded yet."
    lines = [
        "| Accuracy (%) | Images | Original | Adapted | Gain | Gain of each seed |",
        "|---|--:|--:|--:|--:|---|",
    ]
    for model_name, records in records_by_model.items():
        lines.append(f"| **`{model_name}`** | | | | | |")
        for title, (name, key) in _ROWS.items():
            scores = [record[name] for record in records]
            before, after = (
                fmean(score[model][key] for score in scores) for model in ("original", "adapted")
            )
            gains = ", ".join(format_gain(score["adapted"][f"{key}_gain"]) for score in scores)
            cells = f"{scores[0]['count']:,} | {before:.1f} | {after:.1f} | {after - before:+.1f}"
            lines.append(f"| {title} | {cells} | {gains} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("crops", type=Path)
    parser.add_argument("--names", nargs="+", choices=list(_RUNS), default=list(_RUNS))
    parser.add_argument("--runs_directory", type=Path, default=Path("runs/adapt"))
    return report_errors(lambda: record_runs(**vars(parser.parse_args())))


if __name__ == "__main__":
    raise SystemExit(main())
