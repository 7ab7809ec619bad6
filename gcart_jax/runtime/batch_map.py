"""Map a function over fixed-size batches or tiles, so that it is compiled for few shapes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gcart_jax.runtime.hardware import is_cpu_backend
from gcart_jax.runtime.threads import map_in_threads

Tile = TypeVar("Tile")
Result = TypeVar("Result")

_CONCURRENT_GPU_TILES = 2  # One tile is transferred while the other is computed.


def map_tiles_parallel(
    function: Callable[[Tile], Result], tiles: Sequence[Tile]
) -> Iterator[Result]:
    """Map `function` over `tiles` in order, with one thread per CPU core or two for a GPU."""
    if is_cpu_backend():
        return map_in_threads(function, tiles)
    return map_in_threads(function, tiles, _CONCURRENT_GPU_TILES)


def map_batches(
    function: Callable[[slice, np.ndarray], Result],
    read_rows: Callable[[slice], np.ndarray],
    row_count: int,
    batch_size: int,
    map_function: Callable[..., Iterable[Any]] = map,
) -> list[Result]:
    """Call `function(rows, batch)` for each batch. The last is zero-padded to `batch_size`.

    Args:
        function: Takes the slice of rows and the padded batch.
        read_rows: Returns the data for a slice of rows.
        row_count: The total number of rows. If it is 0, there is one batch of padding.
        batch_size: The number of rows in each batch.
        map_function: `map`, or a parallel equivalent.

    Returns:
        The results, in the order of the batches.
    """

    def process_batch(start: int) -> Result:
        rows = slice(start, min(start + batch_size, row_count))
        batch = read_rows(rows)
        if len(batch) < batch_size:
            padding = np.zeros((batch_size - len(batch), *batch.shape[1:]), batch.dtype)
            batch = np.concatenate([batch, padding])
        return function(rows, batch)

    return list(map_function(process_batch, range(0, max(row_count, 1), batch_size)))


def map_batches_into(
    output: np.ndarray,
    function: Callable[[np.ndarray], ArrayLike],
    inputs: np.ndarray,
    batch_size: int,
    map_function: Callable[..., Iterable[Any]] = map_tiles_parallel,
) -> None:
    """Compute `output[:] = function(inputs)` in zero-padded batches of `batch_size` rows."""

    def write_batch(rows: slice, batch: np.ndarray) -> None:
        output[rows] = np.asarray(function(batch))[: len(output[rows])]

    map_batches(write_batch, inputs.__getitem__, len(inputs), batch_size, map_function)
