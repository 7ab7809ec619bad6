"""Each front-end's parameter count and FLOPs, as in the paper's Table 3, and its latency."""

import math
import os
import statistics
import timeit
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gcart_jax.config.frontends import FrontendConfig
from gcart_jax.config.methods import load_built_in_methods
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.frontends.base import Frontend
from gcart_jax.frontends.classical import Identity
from gcart_jax.models.planar import PlanarConv
from gcart_jax.reports.document import Block, Heading, Records, Table
from gcart_jax.reports.paper import TABLE_3_FLOPS
from gcart_jax.runtime.hardware import describe_device

LATENCY_SIZES = {
    "32x32": (32, 32),
    "224x224": (224, 224),
    "1080p": (1080, 1920),
    "4K": (2160, 3840),
}
_TIMING_BUDGET_SECONDS = 0.3
_MAX_TIMED_CALLS = 25
_MAX_UNREPORTED_SECONDS = 1.0


def build_cost_blocks(labels: Mapping[FrontendConfig, str], timed: bool) -> Iterator[Block]:
    """Yield a table of the paper's five front-ends, followed by the others in `labels`."""
    rows: list[dict[str, Any]] = []
    published = {load_built_in_methods()[name].frontend: name for name in TABLE_3_FLOPS}
    others = {
        config: label
        for config, label in sorted(labels.items(), key=lambda item: item[1])
        if config not in published
    }
    sizes = LATENCY_SIZES if timed else {}
    for config, label in (published | others).items():
        frontend = config.build()
        flops = count_flops(frontend)
        counts: dict[str, int | str | None] = {
            "parameters": count_parameters(frontend),
            "flops": "unknown" if flops is None else flops,
        }
        counts["paper_flops"] = TABLE_3_FLOPS[label] if config in published else None
        max_seconds = math.inf if config in labels else _MAX_UNREPORTED_SECONDS
        latencies = measure_latencies(frontend, sizes, max_seconds)
        rows.append({"method": label, **counts, **latencies})
    yield Heading("Table 3: cost")
    yield (
        "FLOPs are at 32x32 and counted as in the paper: multiply-accumulates in the learned "
        "layers, plus operations on the pixels."
    )
    if timed:
        yield (
            "Latencies are median milliseconds for one 8-bit image, from NumPy input to NumPy "
            f"output, excluding compilation. Device: {describe_device()}, {os.cpu_count()} cores. "
            "A front-end without a run here is not timed where one image would take over a second."
        )
    cells = [[label, *map(_format_cell, values)] for label, *values in map(dict.values, rows)]
    yield Table(["Method", "Parameters", "FLOPs", "In the paper", *sizes], cells, "costs")
    yield Records("costs", rows)


def _format_cell(value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def count_parameters(module: nn.Module) -> int:
    """Count the trainable parameters of a module that takes images."""
    return sum(
        leaf.size
        for leaf in jax.tree.leaves(_trace_variable_shapes(module, 32, 32).get("params", {}))
    )


def count_multiply_accumulates(module: nn.Module, height: int, width: int) -> int:
    """Count the multiply-accumulates of the dense and convolution layers, for one image."""
    # Keyed by layer, so that a layer that is called twice on the same input counts once.
    counts = {}

    def count_layer(
        call: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        context: nn.module.InterceptorContext,
    ) -> Any:
        output = call(*args, **kwargs)
        layer = context.module
        if isinstance(layer, nn.Dense | nn.Conv | PlanarConv) and context.method_name == "__call__":
            kernel = layer.variables["params"]["kernel"]
            counts[layer.path] = output.size * math.prod(kernel.shape[:-1])
        return output

    with nn.intercept_methods(count_layer):
        _trace_variable_shapes(module, height, width)
    return sum(counts.values())


def count_flops(frontend: Frontend, height: int = 32, width: int = 32) -> int | None:
    """Count a front-end's FLOPs as the paper's Table 3 does.

    Args:
        frontend: The module.
        height: The image's height in pixels.
        width: The image's width in pixels.

    Returns:
        The count for one image, or None if the module's own class does not define `operations`.
        An inherited count would describe the base class.
    """
    if "operations" not in vars(type(frontend)) and type(frontend) is not Identity:
        return None
    return count_multiply_accumulates(frontend, height, width) + 3 * frontend.operations(
        height * width
    )


def measure_latencies(
    frontend: Frontend, sizes: Mapping[str, tuple[int, int]], max_seconds: float
) -> dict[str, float | None]:
    """Return the milliseconds at each of the increasing `sizes`, by CSV column.

    A value is None if the previous size's time per pixel predicts more than `max_seconds`.
    """
    latencies: dict[str, float | None] = {}
    seconds_per_pixel = 0.0
    for name, size in sizes.items():
        latencies[f"ms_{name}"] = None
        if seconds_per_pixel * math.prod(size) <= max_seconds:
            seconds = measure_latency(frontend, *size)
            latencies[f"ms_{name}"] = 1000 * seconds
            seconds_per_pixel = seconds / math.prod(size)
    return latencies


def measure_latency(frontend: Frontend, height: int, width: int) -> float:
    """Return the median seconds for one uint8 image, including transfers but not compilation."""
    image = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)
    variables = jax.tree.map(
        lambda leaf: jnp.zeros(leaf.shape), _trace_variable_shapes(frontend, 32, 32)
    )
    enhance = partial(enhance_images, frontend, variables, image)
    enhance()
    seconds: list[float] = []
    while sum(seconds) < _TIMING_BUDGET_SECONDS and len(seconds) < _MAX_TIMED_CALLS:
        seconds.append(timeit.timeit(enhance, number=1))
    return statistics.median(seconds)


def _trace_variable_shapes(module: nn.Module, height: int, width: int) -> Mapping[str, Any]:
    # A new lambda bypasses JAX's trace cache, so that method interceptors always run.
    return jax.eval_shape(lambda: module.init(jax.random.key(0), jnp.zeros((1, height, width, 3))))
