"""Orbax checkpoints. They hold plain host arrays, so they open on any devices."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gcart_jax.arrays import digest_pytree
from gcart_jax.errors import ModelError, wrap_errors
from gcart_jax.runtime.root_logger import preserve_root_logger

with preserve_root_logger():
    import orbax.checkpoint as ocp
    from orbax.checkpoint.checkpoint_managers import AnyPreservationPolicy, EveryNSteps, LatestN

Items = Mapping[str, dict[str, Any]]
"""Named trees of NumPy arrays. Each can be restored without the others."""
WriteItems = Callable[[int, Items], None]

# Only process 0 accesses checkpoints, so Orbax must not wait for the other processes.
_SINGLE_PROCESS = ocp.options.MultiprocessingOptions(active_processes={0})
_TRASH_DIRECTORY = ".discarded"


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one run, each in a directory named by its optimizer step count."""

    path: Path

    def list_steps(self) -> list[int]:
        return sorted(int(entry.name) for entry in self.path.glob("*") if entry.name.isdecimal())

    def resolve_step(self, step: int | None) -> int:
        """Return `step` if it has a checkpoint, or the latest step if it is None."""
        steps = self.list_steps()
        if not steps:
            raise ModelError(f"{self.path.parent} has no checkpoint yet.")
        if step is not None and step not in steps:
            choices = ", ".join(map(str, steps))
            raise ModelError(f"{self.path.parent} has no step {step}. Its steps are {choices}.")
        return steps[-1] if step is None else step

    def restore(self, step: int, *names: str) -> Items:
        """Restore the items `names`, and raise `GcartError` unless their digests match."""
        restored = self._restore(step, *names)
        return {name: restored[name] for name in names}

    def _restore(self, step: int, *names: str) -> Items:
        item_args = {name: ocp.args.StandardRestore() for name in names}
        directory = self.path / str(step)
        # Orbax raises a bare Exception for some damage, and no error for a flipped bit.
        with (
            wrap_errors(f"The checkpoint {directory} is damaged", Exception),
            preserve_root_logger(),
        ):
            handler = ocp.CompositeCheckpointHandler(handler_registry=_build_handlers())
            with ocp.Checkpointer(handler, multiprocessing_options=_SINGLE_PROCESS) as checkpointer:
                args = ocp.args.Composite(digests=ocp.args.JsonRestore(), **item_args)
                restored = checkpointer.restore(directory, args=args)
            saved_step = restored["digests"].get("step", step)
            if saved_step != step:
                raise ModelError(f"it was saved as step {saved_step}")
            for name in names:
                if digest_pytree(restored[name]) != restored["digests"][name]:
                    raise ModelError(f"the digest of its {name} does not match")
        return restored

    def read_digests(self, step: int) -> dict[str, Any]:
        """Return the digest of each item of a step, without reading the items."""
        return self._restore(step)["digests"]

    @contextmanager
    def open_writer(self, keep_latest: int, keep_every: int) -> Iterator[WriteItems]:
        """Yield a `write(step, items)`, which also deletes the checkpoints no longer kept."""
        options = ocp.CheckpointManagerOptions(
            preservation_policy=AnyPreservationPolicy(
                [LatestN(keep_latest), EveryNSteps(keep_every)]
            ),
            cleanup_tmp_directories=True,
            # Renamed before deletion, so that a kill leaves no partial checkpoint as a step.
            todelete_subdir=_TRASH_DIRECTORY,
            # The caller saves in a background thread, which also computes the digests.
            enable_async_checkpointing=False,
            multiprocessing_options=_SINGLE_PROCESS,
            create=False,
        )
        with wrap_errors(f"Cannot open {self.path}", OSError, ValueError):
            self.path.mkdir(exist_ok=True)
            manager = _Manager(self.path, options=options, handler_registry=_build_handlers())
        with closing(manager):
            yield partial(self._write, manager)

    def _write(self, manager: ocp.CheckpointManager, step: int, items: Items) -> None:
        trees = {name: ocp.args.StandardSave(tree) for name, tree in items.items()}
        digests = ocp.args.JsonSave(
            {name: digest_pytree(items[name]) for name in items} | {"step": step}
        )
        with wrap_errors(f"Cannot save step {step} in {self.path}", Exception):
            if not manager.save(step, args=ocp.args.Composite(digests=digests, **trees)):
                raise FileExistsError("that step or a later one already exists")
        shutil.rmtree(self.path / _TRASH_DIRECTORY, ignore_errors=True)


class _Manager(ocp.CheckpointManager):
    def reached_preemption(self, step: int) -> bool:
        """Do not query JAX's preemption service. It is disabled, as training handles SIGTERM."""
        return False


def _build_handlers() -> ocp.DefaultCheckpointHandlerRegistry:
    # In the OCDBT layout, Orbax silently saves no arrays if the path holds a "[".
    array_handler = ocp.StandardCheckpointHandler(
        use_ocdbt=False, multiprocessing_options=_SINGLE_PROCESS
    )
    json_handler = ocp.JsonCheckpointHandler(multiprocessing_options=_SINGLE_PROCESS)
    handlers = ocp.DefaultCheckpointHandlerRegistry()
    for args in (ocp.args.StandardSave, ocp.args.StandardRestore):
        handlers.add(None, args, array_handler)
    for args in (ocp.args.JsonSave, ocp.args.JsonRestore):
        handlers.add(None, args, json_handler)
    return handlers
