"""Thread pools for functions that release the GIL, such as decoders and compiled functions."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from gcart_jax.errors import GcartError

Item = TypeVar("Item")

_MAX_THREADS = 16


def map_in_threads(
    function: Callable[[Item], Any], items: Sequence[Item], max_threads: int = _MAX_THREADS
) -> Iterator[Any]:
    """Map `function` over `items` in a shared pool. A nested call in `function` can deadlock."""
    check_not_forked()
    if len(items) == 1:
        return map(function, items)
    return _get_pool(min(get_thread_count(), max_threads)).map(function, items)


def get_thread_count() -> int:
    return min(os.cpu_count() or 1, _MAX_THREADS)


def check_not_forked() -> None:
    """Raise `GcartError` in a fork, where our, JAX's and libvips's thread pools deadlock."""
    if os.getpid() != _get_first_process_id():
        raise GcartError(
            "This process was forked after gcart_jax was first used, and a fork copies no threads. "
            'Start workers with multiprocessing.get_context("spawn").'
        )


@functools.cache
def _get_first_process_id() -> int:
    return os.getpid()


@functools.cache
def _get_pool(worker_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(worker_count)
