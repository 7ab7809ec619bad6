"""Training one run: claiming its directory, and running the loop with checkpoints."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

import jax

from gcart_jax.config.loading import list_built_in_configs, load_config
from gcart_jax.config.schema import DATA_ACCESS_KEYS, Config, flatten_config
from gcart_jax.runs.run import Run
from gcart_jax.runs.run_directory import claim_run
from gcart_jax.runtime.hardware import describe_device
from gcart_jax.runtime.sharding import (
    check_hosts_agree,
    is_primary_host,
    replicate_to_devices,
    run_on_primary_host,
)
from gcart_jax.training.checkpointing import record_progress
from gcart_jax.training.loop import StreamingDataset, TrainProgress, defer_signals, train
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer
from gcart_jax.training.task import Task

OnStep = Callable[[Schedule, int, TrainProgress | None], None]
"""Called with the completed step count: with None before the first step, then with progress."""
_log = logging.getLogger(__name__)


def train_task(task: Task, directory: Path, on_step: OnStep) -> Run:
    """Train `task` to its last step, resuming from the latest valid checkpoint in `directory`.

    Raises:
        GcartError: If `directory` holds another run, training diverges, or a save fails.
        KeyboardInterrupt: After saving, if any process receives SIGINT or SIGTERM.
    """
    config = task.config
    _log_method_overrides(config)
    _log.info("Run: %s", directory)
    # The data paths may differ between hosts.
    settings = [
        item for item in flatten_config(config.to_dict()) if item[0] not in DATA_ACCESS_KEYS
    ]
    check_hosts_agree("settings", repr(settings))
    check_hosts_agree("images", repr(task.data))
    with ExitStack() as stack:
        claim = claim_run(directory, config, task.data, task.training_images, describe_device())
        run = replace(run_on_primary_host(lambda: stack.enter_context(claim)), config=config)
        _train_claimed_run(run, task, on_step)
    return run


def _train_claimed_run(run: Run, task: Task, on_step: OnStep) -> None:
    schedule = Schedule(run.config.train, run.data.training_count)
    trainer = Trainer(task.objective, schedule)
    run_key = jax.random.key(run.config.seed)
    if run_on_primary_host(run.checkpoints.list_steps):
        from gcart_jax.training.resume import restore_state

        state = restore_state(run.checkpoints, trainer, run_key, task)
        if state is None:
            return
    else:
        state = trainer.initialize_state(run_key, *replicate_to_devices((task.sample, task.start)))
    step = int(state.step)
    examples = task.examples
    if not isinstance(examples, StreamingDataset):
        examples = replicate_to_devices(examples)
    recorder = (
        record_progress(run, schedule, step) if is_primary_host() else nullcontext(lambda _: None)
    )
    with defer_signals() as should_stop:
        with recorder as record:
            on_step(schedule, step, None)
            for progress in train(trainer, run_key, state, examples, should_stop):
                if task.holdout and progress.ends_epoch:
                    from gcart_jax.training.holdout import add_holdout_accuracy

                    progress = add_holdout_accuracy(run, task.holdout, progress)
                on_step(schedule, progress.step, progress)
                record(progress)
        if progress.is_interrupted:
            message = f"Saved step {progress.step}. The same command resumes."
            run_on_primary_host(lambda: _log.info(message))
    if progress.is_interrupted:  # Another process received the signal, or its handler returned.
        raise KeyboardInterrupt


def _log_method_overrides(config: Config) -> None:
    if config.name in list_built_in_configs():
        built_in = load_config([config.name]).get_method_values()
        keys = [
            key
            for key, value in config.get_method_values().items()
            if built_in.get(key, value) != value
        ]
        if keys:
            _log.info("This differs from the built-in %s in %s.", config.name, ", ".join(keys))
