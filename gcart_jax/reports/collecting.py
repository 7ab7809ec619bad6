"""Finding completed runs, and grouping those that may be averaged and compared."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from gcart_jax.config.methods import load_built_in_methods
from gcart_jax.config.schema import (
    ClassifierConfig,
    Config,
    affects_weights,
    flatten_config,
    is_in_section,
)
from gcart_jax.errors import ConfigError, GcartError, ModelError
from gcart_jax.reports import paper
from gcart_jax.reports.labels import format_value, number_duplicates
from gcart_jax.runs.metrics import read_metrics
from gcart_jax.runs.resolve import find_runs, open_run
from gcart_jax.runs.result_files import load_saved_results
from gcart_jax.runs.results import PAIRS_RESULT_KEYS, Result
from gcart_jax.runs.run import ClassifierRun, EnhancerRun, require_classifier_run
from gcart_jax.training.optimizer import Schedule

_RELIGHTING_METHOD = "gcart_plus"  # Its augmentation has too many keys to list in a label.

EnhancerSettings = tuple[tuple[str, Any], ...]
"""Hashable (key, value) pairs."""


@dataclass(frozen=True, eq=False)
class CompletedRun:
    """A classifier's run that has reached its last step, with its results and training metrics."""

    run: ClassifierRun
    last_step: int
    results: list[Result]
    metrics: list[dict[str, Any]]

    @property
    def final_results(self) -> list[Result]:
        return [result for result in self.results if result["step"] == self.last_step]


@dataclass(frozen=True, eq=False)
class ScoredEnhancer:
    """An enhancer's run, with the results of its last step on image pairs."""

    run: EnhancerRun
    final_results: list[Any]

    @property
    def settings(self) -> EnhancerSettings:
        """The config values and digests that determine the weights, except the seed."""
        settings = (
            (key, value)
            for key, value in flatten_config(self.run.config.to_dict())
            if key != "seed" and affects_weights(key)
        )
        data = self.run.data
        return (
            *settings,
            ("training_data", data.training_fingerprint),
            ("initial_weights", data.starting_fingerprint),
            *((f"{section}_code", digest) for section, digest in sorted(data.code_digests.items())),
        )


@dataclass(frozen=True, eq=False)
class Method:
    """Runs that differ only in their seed."""

    label: str
    paper_name: str | None
    """The name of the equivalent method in the paper, if there is one."""
    seeds: dict[int, CompletedRun]
    """The runs, by seed."""

    @property
    def first(self) -> CompletedRun:
        """The run with the lowest seed."""
        return self.seeds[min(self.seeds)]

    @property
    def config(self) -> ClassifierConfig:
        return self.first.run.config

    @property
    def is_baseline(self) -> bool:
        return self.config.frontend.kind == "baseline"


@dataclass(frozen=True, eq=False)
class Recipe:
    """Methods that share their dataset, backbone, precision and schedule."""

    number: int
    methods: list[Method]
    reference: Method | None = None
    """The method that `--reference` selects."""

    @property
    def labels(self) -> list[str]:
        return [method.label for method in self.methods]

    def get_baselines(self, method: Method) -> list[Method]:
        """Return the reference, or else the baselines with its or the paper's augmentation."""
        if self.reference:
            return [] if method is self.reference else [self.reference]
        augmentations = (method.config.augment, ClassifierConfig.augment)
        return [
            other
            for other in self.methods
            if other.is_baseline and other is not method and other.config.augment in augmentations
        ]


class UnscoredRunError(ModelError):
    """A readable run whose last step has no result. The message contains no path."""


class SkippedRun(NamedTuple):
    name: str
    reason: str
    """For the report, so without local paths."""
    error: str = ""
    """For the terminal: the full message, if the run cannot be read."""


class CollectedRuns(NamedTuple):
    recipes: list[Recipe]
    """The classifiers, with the largest recipe first."""
    enhancers: list[ScoredEnhancer]
    skipped: list[SkippedRun]


def collect_runs(directories: Sequence[Path]) -> CollectedRuns:
    """Read and group the completed runs.

    Args:
        directories: Each is a run, or contains runs at any depth.

    Returns:
        The grouped runs. Those that are incomplete, unreadable or duplicates are in `skipped`.

    Raises:
        ConfigError: If a path is not a directory, or there is no completed run.
    """
    for directory in directories:
        if not directory.is_dir():
            raise ConfigError(f"{directory} is not a directory.")
    named_runs, skipped = _read_runs(directories)
    unique_runs: dict[Hashable, CompletedRun | ScoredEnhancer] = {}
    # Among duplicates, the run with the most results is kept.
    for name, scored_run in sorted(named_runs, key=lambda pair: -_count_results(pair[1])):
        key = _get_identity(scored_run), scored_run.run.config.seed
        kept_run = unique_runs.setdefault(key, scored_run)
        if kept_run is not scored_run:
            reason = f"It duplicates the config and seed of {kept_run.run.path.name}."
            skipped.append(SkippedRun(name, reason))
    skipped = sorted(set(skipped))
    if not unique_runs:
        message = f"{directories[0]} contains no completed run."
        if skipped:
            message += f" {skipped[0].name}: {skipped[0].error or skipped[0].reason}"
        raise ConfigError(message)
    recipes = group_runs(run for run in unique_runs.values() if isinstance(run, CompletedRun))
    enhancers = [run for run in unique_runs.values() if isinstance(run, ScoredEnhancer)]
    return CollectedRuns(recipes, enhancers, skipped)


def group_runs(runs: Iterable[CompletedRun]) -> list[Recipe]:
    """Group distinct runs by recipe, largest first, and then by method."""
    recipes: dict[Hashable, dict[Hashable, dict[int, CompletedRun]]] = {}
    for scored_run in runs:
        methods = recipes.setdefault(_get_recipe_key(scored_run), {})
        runs_by_seed = methods.setdefault(_get_method_key(scored_run), {})
        runs_by_seed[scored_run.run.config.seed] = scored_run
    largest_first = sorted(recipes.values(), key=lambda methods: -sum(map(len, methods.values())))
    return [
        Recipe(number, _build_methods(list(methods.values())))
        for number, methods in enumerate(largest_first, start=1)
    ]


def read_scored_run(path: Path) -> CompletedRun | ScoredEnhancer:
    """Read a run with its results.

    Raises:
        UnscoredRunError: If its last step has no result.
        GcartError: If it cannot be read.
    """
    run = open_run(path)[0]
    is_enhancer = isinstance(run, EnhancerRun)
    last_step = Schedule(run.config.train, run.data.training_count).total_steps
    saved = load_saved_results(run, PAIRS_RESULT_KEYS) if is_enhancer else load_saved_results(run)
    digests = {}
    for step in {result["step"] for result in saved}.intersection(run.checkpoints.list_steps()):
        with suppress(GcartError):
            digests[step] = run.checkpoints.read_digests(step)["variables"]
    # A result stays valid if its checkpoint was deleted, but not if that step was retrained.
    results = [
        result for result in saved if digests.get(result["step"]) in (None, result["weights"])
    ]
    final_results = [result for result in results if result["step"] == last_step]
    if not final_results and last_step not in run.checkpoints.list_steps():
        raise UnscoredRunError("It has not finished training.")
    if not final_results and is_enhancer:
        raise UnscoredRunError("It is not scored. Run `gcart eval --run RUN --data.source PAIRS`.")
    if not final_results:
        raise UnscoredRunError("It has not finished its evaluation.")
    if isinstance(run, EnhancerRun):
        return ScoredEnhancer(run, final_results)
    return CompletedRun(require_classifier_run(run), last_step, results, read_metrics(run.path))


def _read_runs(
    directories: Sequence[Path],
) -> tuple[list[tuple[str, CompletedRun | ScoredEnhancer]], list[SkippedRun]]:
    """Return each scored run with its relative name, and the runs that are skipped."""
    named_runs = []
    skipped = []
    for directory in directories:
        for path in find_runs(directory):
            name = str(path.relative_to(directory)) if path != directory else path.resolve().name
            try:
                named_runs.append((name, read_scored_run(path)))
            except UnscoredRunError as error:
                skipped.append(SkippedRun(name, str(error)))
            except GcartError as error:
                reason = "It cannot be read. `gcart report` prints the cause."
                skipped.append(SkippedRun(name, reason, str(error)))
    return named_runs, skipped


def _count_results(scored_run: CompletedRun | ScoredEnhancer) -> int:
    return len(
        scored_run.results if isinstance(scored_run, CompletedRun) else scored_run.final_results
    )


def _get_identity(scored_run: CompletedRun | ScoredEnhancer) -> Hashable:
    """Return a key that is equal for runs that differ only in their seed."""
    if isinstance(scored_run, ScoredEnhancer):
        fingerprints = (result["data"]["fingerprint"] for result in scored_run.final_results)
        return scored_run.settings, *fingerprints
    return _get_recipe_key(scored_run), _get_method_key(scored_run)


def _get_recipe_key(scored_run: CompletedRun) -> Hashable:
    config = scored_run.run.config
    data = scored_run.run.data
    return (
        replace(config.backbone, precision="auto"),
        scored_run.final_results[0]["precision"],
        data.code_digests.get("backbone"),
        config.train,
        data.fingerprints,
        data.bit_depth,
    )


def _get_method_key(scored_run: CompletedRun) -> Hashable:
    config = scored_run.run.config
    data = scored_run.run.data
    digests = data.code_digests.get("frontend"), data.starting_fingerprint
    return config.name, digests, *config.get_method_values().items()


def _build_methods(groups: Sequence[dict[int, CompletedRun]]) -> list[Method]:
    """Label each group of seeds, and sort the methods in the paper's order and then by name."""
    runs = [next(iter(runs_by_seed.values())).run for runs_by_seed in groups]
    paper_order = [*paper.TABLE_1, *paper.TABLE_2, None]
    keyed_methods = []
    for run, runs_by_seed in zip(runs, groups, strict=True):
        config = run.config
        same_name = [other.config for other in runs if other.config.name == config.name]
        defaults = load_built_in_methods().get(config.name, same_name[0]).get_method_values()
        overrides = [
            item for item in config.get_method_values().items() if defaults.get(item[0]) != item[1]
        ]
        digest = run.data.code_digests.get("frontend") if len(same_name) > 1 else None
        label = _build_label(config, overrides, digest)
        method = Method(label, paper.find_paper_method(config), runs_by_seed)
        keyed_methods.append(
            ((paper_order.index(method.paper_name), config.name, overrides), method)
        )
    methods = [method for _, method in sorted(keyed_methods, key=lambda pair: pair[0])]
    labels = number_duplicates(method.label for method in methods)
    return [replace(method, label=label) for method, label in zip(methods, labels, strict=True)]


def _build_label(
    config: Config, overrides: Sequence[tuple[str, object]], code_digest: str | None
) -> str:
    """Return the config's name, followed by what distinguishes it from others of that name."""
    parts = [f"{key.removeprefix('frontend.')}={format_value(value)}" for key, value in overrides]
    relighting = _get_augmentation(load_built_in_methods()[_RELIGHTING_METHOD])
    if config.name != _RELIGHTING_METHOD and _get_augmentation(config) == relighting:
        parts = [*(part for part in parts if not part.startswith("augment.")), "+ relighting"]
    if code_digest:
        parts.append(f"code={code_digest[:8]}")
    return " ".join([config.name, *parts])


def _get_augmentation(config: Config) -> dict[str, Any]:
    return {
        key: value
        for key, value in config.get_method_values().items()
        if is_in_section(key, "augment")
    }
