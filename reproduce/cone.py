"""The experiments on CONE's benchmarks, MIT and LSRW."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gcart_jax.config.sweeps import SweepPlan, plan_sweep
from gcart_jax.errors import GcartError


class _Experiment(NamedTuple):
    methods: str
    """DATASET stands for mit or lsrw."""
    seeds: str = "[42, 43, 44]"
    files: tuple[str, ...] = ()


DATASETS = {"mit": "MIT", "lsrw": "LSRW"}
# Of each benchmark's training inputs, training pairs and test pairs.
BENCHMARK_FINGERPRINTS = {
    "mit": {"1480b4b4910c8ec1", "ef412181d1ec0965", "fe9dff68910ca39e"},
    "lsrw": {"024ff3c8b80ba012", "9480ea0629e7d224", "65c7ba1036ee74e4"},
}
CONE_EXPERIMENTS = {
    "cone": _Experiment("[cone_DATASET_short, gcart_photo_DATASET]"),
    "cone_ablation": _Experiment("[cone_DATASET_short]", "[42]", ("sweeps/cone_ablation",)),
    "cone_full": _Experiment("[cone_DATASET]"),
}


def plan_cone_experiment(
    name: str, files: Sequence[str], overrides: Mapping[str, Any]
) -> dict[str, SweepPlan]:
    """Plan the runs on each dataset. `data.source` is the directory that holds both."""
    if "data.source" not in overrides or "data.test_source" in overrides:
        raise GcartError(
            f"{name} takes --data.source, the directory that holds mit/ and lsrw/, and no "
            "--data.test_source."
        )
    experiment, plans = CONE_EXPERIMENTS[name], {}
    for dataset in DATASETS:
        directory = Path(overrides["data.source"], dataset)
        methods = overrides.get("sweep.methods", experiment.methods).replace("DATASET", dataset)
        flags = {"sweep.seeds": experiment.seeds, **overrides, "sweep.methods": methods}
        flags["data.source"] = str(directory / "train")
        if str(overrides.get("data.holdout", 0)) == "0":
            flags["data.test_source"] = str(directory / "test")
        plans[dataset] = plan_sweep([*experiment.files, *files], flags)
    return plans


def concatenate_plans(plans: Mapping[str, SweepPlan]) -> SweepPlan:
    configs = tuple(config for plan in plans.values() for config in plan.configs)
    labels = tuple(f"{label} on {key}" for key, plan in plans.items() for label in plan.labels)
    return SweepPlan(configs, labels, next(iter(plans.values())).suites)
