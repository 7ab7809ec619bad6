"""Restoring the training state from a run's latest valid checkpoint."""

import logging
import tempfile
from pathlib import Path

import jax
from flax.traverse_util import flatten_dict
from jaxtyping import PRNGKeyArray

from gcart_jax.errors import GcartError, ModelError, wrap_errors
from gcart_jax.runs.checkpoints import Checkpoints, Items
from gcart_jax.runtime.sharding import replicate_to_devices, run_on_primary_host
from gcart_jax.training.checkpointing import format_key_path
from gcart_jax.training.step import Trainer, TrainState
from gcart_jax.training.task import Task

_log = logging.getLogger(__name__)


def restore_state(
    checkpoints: Checkpoints, trainer: Trainer, run_key: PRNGKeyArray, task: Task
) -> TrainState | None:
    """Restore the latest valid checkpoint, and quarantine any damaged later ones.

    Args:
        checkpoints: The run's checkpoints, of which there is at least one.
        trainer: Defines the structure of the state, with `run_key` and `task`.
        run_key: The run's random key.
        task: The run's task.

    Returns:
        The state on every device, or None if the run is finished.

    Raises:
        GcartError: If every checkpoint is damaged, or the state does not match the config.
    """
    schedule = trainer.schedule
    items = run_on_primary_host(lambda: _restore_latest_items(checkpoints))
    step = int(items["progress"]["step"])
    if step == schedule.total_steps:
        _log.info("This run is finished: all %d epochs are trained.", schedule.config.epochs)
        return None
    _log.info("Resuming from step %d of %d.", step, schedule.total_steps)
    sample, start = replicate_to_devices((task.sample, task.start))
    return _items_to_state(items, jax.eval_shape(trainer.create_state, run_key, sample, start))


def _restore_latest_items(checkpoints: Checkpoints) -> Items:
    errors: dict[int, GcartError] = {}
    for step in reversed(checkpoints.list_steps()):
        try:
            items = checkpoints.restore(step, "variables", "progress")
        except GcartError as error:
            errors[step] = error
            continue
        for damaged_step, cause in errors.items():
            _log.warning("%s It is now in %s.", cause, _quarantine(checkpoints, damaged_step))
        return items
    raise ModelError(
        f"{errors[max(errors)]} No earlier checkpoint is valid. To restart the run, "
        f"delete {checkpoints.path}."
    )


def _quarantine(checkpoints: Checkpoints, step: int) -> Path:
    """Move a damaged checkpoint to a new directory, so that its step can be saved again."""
    target = Path(
        tempfile.mkdtemp(prefix=f"damaged-checkpoint-{step}-", dir=checkpoints.path.parent)
    )
    target.rmdir()  # Windows cannot rename onto an existing directory.
    return (checkpoints.path / str(step)).rename(target)


def _items_to_state(items: Items, template: TrainState) -> TrainState:
    stored = {**items["progress"], "variables": items["variables"]}
    if "0" in stored["optimiser"]:
        from gcart_jax.runs.migrations import migrate_optimizer_state

        stored["optimiser"] = migrate_optimizer_state(stored["optimiser"])
    arrays = flatten_dict(stored)
    with wrap_errors("The stored state does not match the stored config, and lacks", KeyError):
        state = jax.tree.map_with_path(lambda path, _: arrays[format_key_path(path)], template)
        return replicate_to_devices(state)
