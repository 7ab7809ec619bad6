"""Zero padding and shifts along one axis.

Their gradients are also pads and stacks. The gradient of a strided slice is a slow scatter.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array


def pad_axis(array: Array, axis: int, before: int, after: int) -> Array:
    """Pad `axis` with zeros. A negative width crops that end."""
    widths = [(before, after, 0) if index == axis else (0, 0, 0) for index in range(array.ndim)]
    return jax.lax.pad(array, jnp.zeros((), array.dtype), widths)


def shift_axis(array: Array, axis: int, offset: int) -> Array:
    """Return `array[i + offset]` along `axis`, with zeros beyond its ends."""
    return pad_axis(array, axis, -offset, offset)


def extract_taps(array: Array, axis: int, stride: int, size: int = 3) -> list[Array]:
    """Return `array[stride * i + offset]` along `axis`, for each offset of a centered window."""
    shape = array.shape
    padded = pad_axis(array, axis, 0, -shape[axis] % stride)
    padded = padded.reshape(*shape[:axis], -1, stride, *shape[axis + 1 :])
    phases = jnp.unstack(padded, axis=axis + 1)
    offsets = [divmod(tap - size // 2, stride) for tap in range(size)]
    return [
        shift_axis(phases[phase], axis, shift) if shift else phases[phase]
        for shift, phase in offsets
    ]
