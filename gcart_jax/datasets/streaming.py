"""Summarizing a split that is too large for memory, in one cached pass over its files."""

import hashlib
from dataclasses import replace

import numpy as np

from gcart_jax.datasets.cache import CacheKey, load_or_compute
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.split import summarize_chunks


def summarize_stream(
    pixels: LazyPixels, header: bytes, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """Return `summarize_chunks` of `pixels`, from the cache if the files have not changed."""

    def summarize() -> dict[str, np.ndarray]:
        summary = summarize_chunks(pixels.iterate_chunks(True), header, labels)
        if summary["max_values"].size and not pixels.is_16_bit:
            # The fingerprint must equal that of one uint16 array, so 8-bit chunks are widened.
            chunks = replace(pixels, is_16_bit=True).iterate_chunks(True)
            return summarize_chunks(chunks, header, labels)
        return summary

    name, content_digest = pixels.cache_key
    subset_digest = hashlib.sha256(header + pixels.rows.tobytes() + labels.tobytes()).hexdigest()
    return load_or_compute(CacheKey(name + subset_digest, content_digest), summarize)
