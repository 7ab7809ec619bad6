"""The entry point of `gcart` and the scripts: allocator, signal and garbage collector setup."""

import gc
import os
import platform
import signal
import sys
import time
from collections.abc import Callable, Sequence

# XLA reallocates scratch memory in each step, and the page faults take a third of a CPU step.
# These make glibc retain freed blocks of up to 64 MiB, and map larger ones in huge pages.
_ALLOCATOR = {"mmap_threshold": 2**26, "top_pad": 2**26, "trim_threshold": 2**30, "hugetlb": 1}
ALLOCATOR_SETTINGS = {
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in _ALLOCATOR.items())
}
start_time_ns: int | None = None  # When `launch` started. It is None in another program's process.


def launch(*command: str, run_command: Callable[[Sequence[str]], int] | None = None) -> int:
    """Call `run_command`, or `main`, with `command` and `sys.argv[1:]`. Return the exit status."""
    global start_time_ns
    _tune_allocator()
    start_time_ns = time.time_ns()
    gc.disable()  # Until `prepare_process`: importing JAX creates many objects, no garbage.
    from gcart_jax.cli.main import main  # Re-execution would repeat an earlier import.

    signal.signal(signal.SIGTERM, _raise_keyboard_interrupt)
    status = (run_command or main)([*command, *sys.argv[1:]])
    gc.freeze()  # A final collection would only delay the exit.
    return status


def _raise_keyboard_interrupt(signal_number: int, _frame: object) -> None:
    """Handle SIGTERM like Ctrl-C, so that the command closes its files."""
    raise KeyboardInterrupt(signal_number)


def _tune_allocator() -> None:
    """Re-execute with `GLIBC_TUNABLES`, unless another program, such as a profiler, runs this."""
    interpreter_argv = sys.orig_argv[: -len(sys.argv)]
    is_direct_run = interpreter_argv + sys.argv == sys.orig_argv and all(
        flag.startswith("-") and flag != "-m" for flag in interpreter_argv[1:]
    )
    if is_direct_run:
        restart_with_allocator_settings()


def restart_with_allocator_settings() -> None:
    """Re-execute this process with `GLIBC_TUNABLES`, if it uses glibc and that is unset."""
    if platform.libc_ver()[0] == "glibc" and "GLIBC_TUNABLES" not in os.environ:
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | ALLOCATOR_SETTINGS)
