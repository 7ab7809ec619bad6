"""Start-up and broadcast for a job of several processes. A single process needs neither."""

import pickle
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from gcart_jax.errors import GcartError, wrap_errors

T = TypeVar("T")


def initialize_distributed(
    coordinator: str | None, process_count: int | None, process_id: int | None
) -> None:
    """Connect this process to the others. If all arguments are None, JAX detects the cluster.

    Args:
        coordinator: The `HOST:PORT` of process 0.
        process_count: The number of processes in the job.
        process_id: This process's index, from 0.

    Raises:
        GcartError: If JAX cannot detect the cluster or reach the coordinator.
    """
    hint = "Pass --coordinator, --processes and --process_id."
    # The preemption service would intercept SIGTERM, so training would not save and stop.
    jax.config.update("jax_enable_preemption_service", False)
    is_local = coordinator is not None and coordinator.startswith(("localhost:", "127."))
    with wrap_errors("Cannot connect to the other processes", ValueError, RuntimeError, hint=hint):
        jax.distributed.initialize(
            coordinator,
            process_count,
            process_id,
            cluster_detection_method="deactivate" if coordinator else None,
            # By default, JAX listens on every network interface.
            coordinator_bind_address=coordinator if is_local else None,
        )


def broadcast_result(function: Callable[[], T]) -> T:
    """Call `function` in process 0, and return its result or raise its error in every process."""
    message = b""
    if jax.process_index() == 0:
        try:
            message = pickle.dumps(function())
        except (GcartError, OSError) as error:
            message = pickle.dumps(GcartError(str(error)))
    length = int(multihost_utils.broadcast_one_to_all(np.int32(len(message))))
    content = np.frombuffer(message.ljust(length), np.uint8)
    content = multihost_utils.broadcast_one_to_all(content).astype(np.uint8)
    result = pickle.loads(content.tobytes())
    if isinstance(result, GcartError):
        raise result
    return result
