"""Logging, progress bars, and the process-wide settings that only a command may change."""

import gc
import io
import logging
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any, Self

import jax
from tqdm import tqdm

from gcart_jax.cli import launch
from gcart_jax.cli.arguments import DistributedOptions
from gcart_jax.runtime import compilation
from gcart_jax.runtime.files import get_cache_directory
from gcart_jax.runtime.sharding import is_primary_host

if TYPE_CHECKING:  # Importing these would delay `gcart enhance`.
    from gcart_jax.training.loop import TrainProgress
    from gcart_jax.training.optimizer import Schedule

_COMPILING_TITLE = "Compiling"


def prepare_process(distributed_options: DistributedOptions | None = None) -> None:
    """Set up logging, the compilation cache and a multi-host job. Call it before JAX computes."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    _configure_logging()
    _configure_compilation_cache()
    if distributed_options is not None:
        from gcart_jax.runtime.distributed import initialize_distributed

        initialize_distributed(*distributed_options)
        if not is_primary_host():
            sys.stdout = io.StringIO()  # Only process 0 prints.


class _TqdmHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage())


def _configure_logging() -> None:
    logger = logging.getLogger("gcart_jax")
    logger.handlers = [_TqdmHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    # Orbax and TFDS log routine events as warnings, and log the errors that they also raise.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    # Pillow warns at half of the pixel count at which it rejects an image.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    sys.unraisablehook = _ignore_closed_event_loop


def _ignore_closed_event_loop(unraisable: "sys.UnraisableHookArgs") -> None:
    """When Orbax aborts restoring a corrupt checkpoint, its pending reads raise this error."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def _configure_compilation_cache() -> None:
    if not os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        jax.config.update("jax_compilation_cache_dir", str(get_cache_directory() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # XLA's autotune cache is on by default, and aborts in a read-only or shared directory.
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    # JAX recompiles a corrupt cache entry, so its warning needs no action from the user.
    warnings.filterwarnings("ignore", category=UserWarning, module="jax._src.compiler")
    # The key covers only this package's source, and a plug-in or a host program can patch its code.
    if "gcart_jax.config.plugins" not in sys.modules:
        compilation.command_start_time_ns = launch.start_time_ns


class ProgressBar:
    """A tqdm progress bar that opens on its first update, and closes with its `with` block."""

    def __init__(self) -> None:
        self._bar: tqdm[Any] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def show_training(
        self, schedule: "Schedule", step: int, progress: "TrainProgress | None"
    ) -> None:
        if progress is None:
            self.close()  # A sweep's previous run leaves its bar open if it fails.
            self.show(_COMPILING_TITLE, step, schedule.total_steps, unit="step")
            return
        title = f"Epoch {progress.epoch}/{schedule.config.epochs}"
        postfix = f"loss {progress.means['loss']:.3f}, {progress.images_per_second:,.0f} images/s"
        self.show(title, step, schedule.total_steps, postfix, unit="step")

    def show_evaluation(self, completed: int, total: int) -> None:
        self.show("Evaluating", completed, total)

    def show(
        self, title: str, completed: float, total: int, postfix: str = "", **options: Any
    ) -> None:
        """Update the bar, and close it at `total`. `options` are passed to tqdm when it opens."""
        if not is_primary_host():
            return
        if self._bar is None:
            self._bar = tqdm(
                desc=title,
                total=total,
                initial=completed,
                dynamic_ncols=True,
                miniters=1e-6,  # Any progress may redraw. 0 would let tqdm raise this threshold.
                # A log file needs far fewer redraws than a terminal.
                mininterval=0.2 if sys.stderr.isatty() else 10,
                **options,
            )
        has_compiled = not self._bar.disable and self._bar.desc == _COMPILING_TITLE != title
        self._bar.set_description_str(title, refresh=False)
        self._bar.set_postfix_str(postfix, refresh=False)
        is_redrawn = self._bar.update(completed - self._bar.n)
        if has_compiled and not is_redrawn:
            self._bar.refresh()
        if completed == total:
            self.close()
