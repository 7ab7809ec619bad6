"""Access to libvips, for 16-bit samples and ICC profiles, without changing its global settings.

pyvips is imported at first use.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gcart_jax.image_io.signatures import identify_format
from gcart_jax.runtime.threads import check_not_forked

if TYPE_CHECKING:
    import pyvips

# The loaders that libvips marks as safe for untrusted input. Its own detection would try SVG too.
_LOADERS = {"PNG": "png", "TIFF": "tiff", "JPEG": "jpeg", "WEBP": "webp", "AVIF": "heif"}
_CACHE_LOCK = threading.Lock()
# libvips logs from its worker threads, so its log is muted while any call from here is active.
_ACTIVE_CALLS: list[None] = []
logging.getLogger("pyvips").addFilter(lambda _: not _ACTIVE_CALLS)


@contextmanager
def use_libvips() -> Iterator[ModuleType]:
    """Yield the pyvips module. On exit, clear its operation cache, which retains whole images."""
    import pyvips

    check_not_forked()
    _ACTIVE_CALLS.append(None)
    try:
        yield pyvips
    except pyvips.Error as error:
        raise ValueError(error.detail or error.message) from error
    finally:
        _ACTIVE_CALLS.pop()
        with _CACHE_LOCK:
            cache_size = pyvips.cache_get_max()
            pyvips.cache_set_max(0)
            pyvips.cache_set_max(cache_size)


def open_header(content: bytes, fail_on: str = "error") -> "pyvips.Image | None":
    """Return a libvips image that is not decoded yet, or None if the format has no loader.

    Raises:
        ValueError: If the header is invalid.
    """
    loader = _LOADERS.get(identify_format(content))
    if loader is None:
        return None
    with use_libvips() as pyvips:
        return getattr(pyvips.Image, f"{loader}load_buffer")(content, fail_on=fail_on, memory=True)


def get_field(image: "pyvips.Image", name: str, default: Any = None) -> Any:
    """Return the header field `name` of `image`, or `default` if it is absent."""
    return image.get(name) if image.get_typeof(name) else default


def from_array(samples: np.ndarray) -> "pyvips.Image":
    """Wrap HWC gray or RGB `samples`, with or without alpha, in a libvips image."""
    import pyvips

    spaces = ("b-w", "grey16") if samples.shape[2] < 3 else ("srgb", "rgb16")
    return pyvips.Image.new_from_array(samples).copy(interpretation=spaces[samples.itemsize - 1])


def to_array(image: "pyvips.Image") -> np.ndarray:
    """Evaluate `image` into an HWC array."""
    return image.numpy().reshape(image.height, image.width, image.bands)
