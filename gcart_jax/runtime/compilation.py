"""`jax.jit` with the XLA options that are fastest on this device. See docs/performance.md."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import jax

from gcart_jax.runtime.hardware import is_cpu_backend, read_cpu_flags
from gcart_jax.runtime.threads import check_not_forked

# XLA hands CPU convolutions to YNNPACK by default. Omitting them from this list selects Eigen.
_CPU_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    ),
    "xla_disable_hlo_passes": "cse_barrier_expander",  # This pass removes ops/cpu's barriers.
    "xla_cpu_prefer_vector_width": 512,
}
# Without AVX-512, Eigen's matrix products are faster than YNNPACK's too.
_AVX2_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE"}

# For image tiles, which run concurrently, so that intra-op threads only add overhead. The fast
# minimum and maximum do not propagate NaN, so callers must validate the tiles.
_SINGLE_THREAD_OPTIONS = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander",
    "xla_cpu_enable_fast_min_max": True,
}

_MAX_CACHED_SHAPES = 16
command_start_time_ns: int | None = None  # Setting it enables `executable_cache.py`.


def jit_with_options(
    single_threaded: bool = False,
    shape_argument_index: int | None = None,
    persistent: bool = False,
    **jit_options: Any,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a `jax.jit` decorator with this device's compiler options, for top-level functions.

    The device is queried at the first call, so decorating a function initializes no accelerator.

    Args:
        single_threaded: Whether to use the CPU options for concurrent image tiles.
        shape_argument_index: The position of an argument whose shape the user controls. Only the
            16 most recent shapes stay compiled. JAX's unbounded cache would exhaust memory maps.
        persistent: Whether a command stores the executables, so that later ones skip tracing.
        **jit_options: Keyword arguments of `jax.jit`.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        lock = threading.Lock()

        @functools.lru_cache(_MAX_CACHED_SHAPES)
        def jit_for_shape(shape: tuple[int, ...] | None) -> Callable[..., Any]:
            options = _get_compiler_options()
            if single_threaded and is_cpu_backend():
                options = options | _SINGLE_THREAD_OPTIONS
            # JAX's caches live as long as the function object, so each shape gets a new wrapper.
            wrapper = functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))
            options = jit_options | {"compiler_options": options}
            if not persistent or command_start_time_ns is None:
                return jax.jit(wrapper, **options)
            from gcart_jax.runtime.executable_cache import PersistentFunction

            return PersistentFunction(wrapper, options, command_start_time_ns)

        @functools.wraps(function)
        def call_jitted(*args: Any, **kwargs: Any) -> Any:
            check_not_forked()
            with lock:
                jitted = jit_for_shape(
                    None if shape_argument_index is None else args[shape_argument_index].shape
                )
            return jitted(*args, **kwargs)

        return call_jitted

    return decorate


@functools.cache
def _get_compiler_options() -> dict[str, Any]:
    if not is_cpu_backend():
        return {}
    is_avx2_only = "avx2" in read_cpu_flags() and "avx512f" not in read_cpu_flags()
    options = _CPU_OPTIONS | (_AVX2_OPTIONS if is_avx2_only else {})
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}  # The option is experimental, so a later XLA may reject it.
    return options
