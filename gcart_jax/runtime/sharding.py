"""Data parallelism over devices and hosts.

Every device holds the weights and the dataset, and gets a shard of each batch. XLA partitions
functions of the global batch, so BatchNorm sees every image, and the batch size need not be a
multiple of the device count. The primary host, process 0, does all file I/O.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import ArrayLike

from gcart_jax.errors import ConfigError

T = TypeVar("T")


def replicate_to_devices(tree: Any) -> Any:
    """Copy a pytree of host arrays, which must be equal in every process, to all devices."""

    def replicate_leaf(leaf: ArrayLike) -> jax.Array:
        array = np.asarray(leaf)
        return jax.make_array_from_callback(
            array.shape, _get_sharding(), lambda index: array[index]
        )

    return jax.tree.map(replicate_leaf, tree)


def assemble_global_batch(local_shard: Any) -> Any:
    """Return the sharded global batch, of which each process supplies an equal `local_shard`."""
    return jax.make_array_from_process_local_data(_get_sharding("batch"), local_shard)


def constrain_sharded(batch: T) -> T:
    """Constrain the leading axis of a traced pytree to be sharded over the devices."""
    return jax.lax.with_sharding_constraint(batch, _get_sharding("batch"))


def constrain_replicated(tree: T) -> T:
    """Constrain a traced pytree to be replicated on every device."""
    return jax.lax.with_sharding_constraint(tree, _get_sharding())


@functools.cache
def _get_sharding(*axes: str) -> NamedSharding:
    # A Mesh has automatic axes. The explicit ones of `jax.make_mesh` reject a vmapped crop.
    return NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec(*axes))


def is_primary_host() -> bool:
    return jax.process_index() == 0


def run_on_primary_host(function: Callable[[], T]) -> T:
    """Call `function` in process 0 only. Every process gets its result or raises its error."""
    if jax.process_count() == 1:
        return function()
    from gcart_jax.runtime.distributed import broadcast_result

    return broadcast_result(function)


def all_reduce_min(*values: int) -> list[int]:
    """Return the elementwise minimum of `values` over all processes."""
    if jax.process_count() == 1:
        return list(values)
    return multihost_utils.process_allgather(np.array(values, np.int32)).min(0).tolist()


def check_hosts_agree(description: str, value: str) -> None:
    """Raise `ConfigError` in every process unless all pass the same `value` for `description`."""
    if jax.process_count() == 1:
        return
    matches = multihost_utils.process_allgather(
        np.bool_(value == run_on_primary_host(lambda: value))
    )
    if not matches.all():
        raise ConfigError(
            f"Process {matches.argmin()} has {description} that differ from process 0's."
        )
