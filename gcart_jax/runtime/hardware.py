"""Properties of the devices. docs/performance.md has the measurements behind the constants."""

import functools
from pathlib import Path

import jax

_DEFAULT_DEVICE_MEMORY = 6 * 2**30  # JAX's allocation on an 8 GB GPU.
_BYTES_PER_PIXEL = 2048  # Zero-DCE uses the most memory, 800 bytes per pixel.

# Without this, a GPU rounds float32 operands to ten mantissa bits. It does not affect bfloat16.
HIGHEST_PRECISION = jax.lax.Precision.HIGHEST


def is_cpu_backend() -> bool:
    return jax.default_backend() == "cpu"


def cpu_has_bfloat16() -> bool:
    """Return whether the CPU has bfloat16 instructions. Without them, float32 is faster."""
    return "avx512_bf16" in read_cpu_flags()


@functools.cache
def read_cpu_flags() -> set[str]:
    """Return the words of /proc/cpuinfo, or an empty set on systems other than Linux."""
    path = Path("/proc/cpuinfo")
    return set(path.read_text().split()) if path.exists() else set()


def describe_device() -> str:
    """Return the type and number of the devices, such as `2 x CPU in 2 processes`."""
    device = jax.devices()[0]
    name = "CPU" if is_cpu_backend() else f"{device.platform.upper()} ({device.device_kind})"
    devices = f"{jax.device_count()} x {name}" if jax.device_count() > 1 else name
    return f"{devices} in {jax.process_count()} processes" if jax.process_count() > 1 else devices


@functools.cache
def get_max_accelerator_pixels() -> int:
    """Return the pixels per call on an accelerator: a power of two, with memory for two calls."""
    memory = (jax.local_devices()[0].memory_stats() or {}).get(
        "bytes_limit", _DEFAULT_DEVICE_MEMORY
    )
    return min(1 << (memory // _BYTES_PER_PIXEL).bit_length() - 1, 2**24)
