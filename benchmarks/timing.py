"""Wall-clock timing of a function."""

import time
from collections.abc import Callable
from typing import Any

Measurement = dict[str, Any]
"""`seconds` lists the warm repeats. `first_seconds` is the cold call, compilation included."""


def time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def time_repeats(function: Callable[[], object], repeats: int) -> Measurement:
    """Time one cold call and `repeats` warm ones. `function` must block until its result."""
    first = time_call(function)
    return {"first_seconds": first, "seconds": [time_call(function) for _ in range(repeats)]}
