"""Training and scoring a classifier or an enhancer, for one config or a sweep."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from gcart_jax.config.schema import ClassifierConfig, Config
from gcart_jax.errors import ConfigError
from gcart_jax.evaluation.progress import ProgressCallback
from gcart_jax.evaluation.replay import evaluate_final_checkpoint
from gcart_jax.runs.results import Result
from gcart_jax.runs.run import ClassifierRun, EnhancerRun, Run
from gcart_jax.runs.run_directory import compute_run_name
from gcart_jax.runtime.root_logger import preserve_root_logger
from gcart_jax.runtime.sharding import run_on_primary_host
from gcart_jax.runtime.threads import check_not_forked
from gcart_jax.training.classification_task import prepare_classification_task
from gcart_jax.training.run import OnStep, train_task
from gcart_jax.training.task import Task

if TYPE_CHECKING:
    from gcart_jax.config.enhancer import EnhancerConfig
    from gcart_jax.config.sweeps import SweepPlan
    from gcart_jax.enhancement.datasets.crops import CropDataset

ScoredRun = tuple[Run, Result | None, Path | None]
"""A trained run, with one result and its file, or with None if it has no images to score."""


def prepare_task(config: Config, out: Path | None, arrays: Any = None) -> Task:
    """Load a config's data and initial weights, and build its objective.

    Args:
        config: A classifier's or an enhancer's config.
        out: The output directory, if it is known. It is checked before the images are loaded.
        arrays: Replaces `data.source`: (images, labels), or an enhancer's images.

    Raises:
        GcartError: If the data or the initial weights are invalid, or `out` holds another run.
    """
    if config.task == "adapt":
        raise ConfigError("This config has task adapt, so pass it to gcart adapt.")
    if isinstance(config, ClassifierConfig):
        return prepare_classification_task(config, out, arrays, _open_photos)
    from gcart_jax.compare.adapters.teacher import load_teacher
    from gcart_jax.enhancement.training.task import prepare_enhancement_task

    return prepare_enhancement_task(cast("EnhancerConfig", config), out, arrays, load_teacher)


@preserve_root_logger()
def train_run(
    config: Config,
    on_step: OnStep = lambda *_: None,
    parent: Path = Path("runs"),
    arrays: Any = None,
) -> Run:
    """Train or resume the run in `config.out`, or else in its default directory in `parent`."""
    check_not_forked()
    if config.out is not None:
        out = Path(config.out).expanduser()
        return train_task(prepare_task(config, out, arrays), out, on_step)
    task = None
    directories = run_on_primary_host(
        lambda: list(parent.glob(f"{config.name}-seed{config.seed}-*"))
    )
    if directories:
        from gcart_jax.runs.migrations import prepare_legacy_task

        task = prepare_legacy_task(
            directories, config, lambda out: prepare_task(config, out, arrays)
        )
    task = task or prepare_task(config, None, arrays)
    out = parent / compute_run_name(task.config, task.data)
    if directories and task.data.code_digests and out not in directories:
        from gcart_jax.runs.migrations import find_legacy_directory

        find_directory = partial(find_legacy_directory, parent, task.config, task.data)
        out = run_on_primary_host(find_directory) or out
    return train_task(task, out, on_step)


def train_and_score(
    config: Config,
    on_step: OnStep,
    on_progress: ProgressCallback,
    suites: Sequence[str] = ("paper",),
    parent: Path = Path("runs"),
    cifar10c_source: str | None = None,
) -> Iterator[ScoredRun]:
    """Call `train_run`, then yield a classifier's result for each suite, or an enhancer's one."""
    run = train_run(config, on_step, parent)
    if isinstance(run, ClassifierRun):
        for suite in suites:
            yield run, *evaluate_final_checkpoint(run, suite, on_progress, cifar10c_source)
    elif isinstance(run, EnhancerRun) and (run.config.data.holdout or run.config.data.test_source):
        from gcart_jax.enhancement.replay import score_final_enhancer

        yield run, *score_final_enhancer(run, on_progress)
    else:
        yield run, None, None


def run_sweep(
    plan: "SweepPlan", out: Path, on_step: OnStep, on_progress: ProgressCallback
) -> Iterator[ScoredRun]:
    """Call `train_and_score` for each config of `plan`. Failures raise after the last run."""
    from gcart_jax.training.sweep import execute_plan

    arguments = on_step, on_progress, plan.suites, out, plan.cifar10c_source
    return execute_plan(plan, out, lambda config: train_and_score(config, *arguments))


def _open_photos(config: "EnhancerConfig") -> "CropDataset":
    from gcart_jax.enhancement.datasets.training_set import open_training_photos

    return open_training_photos(config)
