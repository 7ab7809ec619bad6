"""The choice between an operation's reference implementation and its CPU implementation."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax

from gcart_jax.runtime.hardware import is_cpu_backend

_FORCE_REFERENCE = ContextVar("force_reference", default=False)


def is_cpu_tuning_enabled() -> bool:
    """Return whether operations should trace their CPU implementations."""
    return is_cpu_backend() and not _FORCE_REFERENCE.get()


@contextmanager
def use_reference_implementations() -> Iterator[None]:
    """Trace the reference implementations, which a GPU runs and the ONNX export needs."""
    token = _FORCE_REFERENCE.set(True)
    try:
        yield
    finally:
        _FORCE_REFERENCE.reset(token)


def scan_or_unroll(step: Callable[[Any, Any], tuple[Any, None]], carry: Any, inputs: Any) -> Any:
    """Compute `lax.scan`, unrolled except on a CPU, where XLA would fuse the steps badly."""
    if is_cpu_tuning_enabled():
        return jax.lax.scan(step, carry, inputs)
    for index in range(len(jax.tree.leaves(inputs)[0])):
        carry, _ = step(carry, jax.tree.map(operator.itemgetter(index), inputs))
    return carry, None


def apply_fusion_barrier(array: jax.Array) -> jax.Array:
    """Store `array` in memory on a CPU, where XLA would recompute it for each consumer."""
    return jax.lax.optimization_barrier(array) if is_cpu_tuning_enabled() else array


def merge_vmapped_axis(apply: Callable[[Any, jax.Array], jax.Array]) -> Callable[..., jax.Array]:
    """Give `apply(variables, batch)` a vmap rule that merges the mapped axis into the batch axis.

    XLA does so for each convolution on a GPU. The CPU implementations fix their memory layout, and
    an extra axis would halve their speed. `apply` must treat the rows of `batch` independently, and
    `variables` must not be mapped.
    """
    if not is_cpu_tuning_enabled():
        return apply
    merged = jax.custom_batching.custom_vmap(apply)

    @merged.def_vmap
    def apply_to_batches(
        axis_size: int, is_mapped: list[Any], variables: Any, batches: jax.Array
    ) -> tuple[jax.Array, bool]:
        # The batch axis stays the major one, which preserves its sharding.
        output = apply(variables, jax.lax.collapse(batches.swapaxes(0, 1), 0, 2))
        return output.reshape(-1, axis_size, *output.shape[1:]).swapaxes(0, 1), True

    return merged
