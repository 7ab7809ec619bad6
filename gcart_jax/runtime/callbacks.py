"""Calls from a compiled function to NumPy code on the host."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from gcart_jax.runtime.hardware import is_cpu_backend


def call_on_host(
    function: Callable[..., ArrayLike], shape: tuple[int, ...], *arrays: jax.Array
) -> jax.Array:
    """Call `function` on `arrays` as NumPy arrays. It must return a float32 array of `shape`."""
    output_spec = jax.ShapeDtypeStruct(shape, np.float32)
    if not is_cpu_backend():
        return jax.pure_callback(
            lambda *inputs: function(*map(np.asarray, inputs)), output_spec, *arrays
        )
    from jax.experimental.buffer_callback import buffer_callback

    def write_output(_: Any, output: Any, *buffers: Any) -> None:
        np.asarray(output)[...] = function(*map(np.asarray, buffers))

    # `pure_callback` copies its arguments in XLA's threads, which deadlocks with few cores.
    return buffer_callback(write_output, output_spec)(*arrays)
