"""Batch and tile sizes for inference on this device."""

from gcart_jax.runtime.hardware import get_max_accelerator_pixels, is_cpu_backend

_CPU_TILE_PIXELS = 2**17


def get_tile_pixel_count() -> int:
    """Return the pixels per front-end call, which fit a CPU's cache or saturate a GPU."""
    return _CPU_TILE_PIXELS if is_cpu_backend() else min(get_max_accelerator_pixels(), 2**23)


def get_inference_batch_size(height: int, width: int) -> int:
    """Return a classifier's batch size on one device, for images of `height` x `width`."""
    return max(1, (2**16 if is_cpu_backend() else get_max_accelerator_pixels()) // (height * width))


def round_batch_size(count: int, max_size: int) -> int:
    """Round `count` up to a power of two, at most `max_size`, to limit recompilation."""
    return min(max_size, 1 << max(count - 1, 0).bit_length())
