"""Loading one split of `data.source`: from the cache, into memory, or for streaming."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gcart_jax.config.schema import BUILT_IN_SOURCES, IN_MEMORY_SOURCE, TFDS_PREFIX, DataConfig
from gcart_jax.datasets.cache import CacheKey, digest_files, load_or_compute
from gcart_jax.datasets.decoding import Decoder, Resize, decode_image
from gcart_jax.datasets.discovery import find_split
from gcart_jax.datasets.lazy_pixels import LazyPixels
from gcart_jax.datasets.split import Split, UnlabeledSplitError
from gcart_jax.errors import DatasetError, wrap_errors

_Arrays = dict[str, np.ndarray | LazyPixels]


class SplitNotFoundError(DatasetError):
    """The source has no split of the requested name."""


def load_test_split(config: DataConfig, resize: Resize | None = None) -> Split:
    """Load the test split, or the validation split if the test split is missing or unlabeled."""
    try:
        return load_split(config, "test", resize)
    except (SplitNotFoundError, UnlabeledSplitError) as error:
        from gcart_jax.datasets.evaluation_source import fall_back_to_validation

        return fall_back_to_validation(config, resize, error)


def load_split(
    config: DataConfig, name: str, resize: Resize | None = None, log_coverage: bool = True
) -> Split:
    """Load the whole split `name`. `resize` overrides `config.size` and `config.crop`."""
    if config.source in BUILT_IN_SOURCES:
        from gcart_jax.datasets.built_in import load_built_in_split

        return load_built_in_split(config, name, resize)
    if config.source == IN_MEMORY_SOURCE:
        raise DatasetError("This run trained on arrays. Pass the images to score as --data.source.")
    root = Path(config.source)
    if config.source.startswith(TFDS_PREFIX):
        from gcart_jax.datasets.tfds_catalog import prepare_dataset

        root = prepare_dataset(config.source.removeprefix(TFDS_PREFIX))
    if not root.exists():
        choices = ", ".join([*BUILT_IN_SOURCES, f"{TFDS_PREFIX}NAME"])
        raise DatasetError(f"data.source {root} does not exist. Expected {choices} or a path.")
    with wrap_errors(f"Cannot read the {name} split of {root}", OSError, ValueError):
        encoded = find_split(root, name, log_coverage)
        if encoded:
            digest = digest_files(root, encoded.files)
            return decode_split(config, digest, name, encoded.open, resize)
        raise SplitNotFoundError(
            f"found no {name}*.parquet, {name}.csv, {name}/<class>/ directories or CIFAR archive"
        )


def decode_split(
    config: DataConfig,
    content_digest: str,
    name: str,
    open_split: Callable[[Decoder], Split],
    resize: Resize | None,
) -> Split:
    """Decode a split into memory and the cache, or leave it lazy if over `config.memory_gib`."""
    decode: Decoder = decode_image
    if resize or config.size:
        from gcart_jax.datasets.resizing import build_resizing_decoder, resize_lazily

        decode, resize = build_resizing_decoder(config, resize)
    key = CacheKey(repr((config.source, name, resize)), content_digest)
    max_bytes = config.memory_gib * 2**30

    def decode_arrays() -> _Arrays:
        split = open_split(decode)
        pixels = split.pixels
        arrays: _Arrays = {"labels": split.labels, "classes": np.array(split.classes)}
        if isinstance(pixels, np.ndarray) and resize:
            pixels = resize_lazily(pixels, resize)
        if isinstance(pixels, np.ndarray):
            return arrays | {"pixels": pixels}
        if math.prod(pixels.shape) * (2 if pixels.is_16_bit else 1) > max_bytes:
            return arrays | {"pixels": replace(pixels, cache_key=key)}
        chunk = pixels.load(hash_originals=resize is not None)
        if resize:
            arrays["original_hashes"] = np.array(chunk.original_hashes, np.uint64)
        return arrays | {"pixels": chunk.pixels}

    arrays = load_or_compute(key, decode_arrays, max_bytes)
    classes = tuple(arrays["classes"].tolist())
    split = Split(name, arrays["pixels"], arrays["labels"], classes, arrays.get("original_hashes"))
    if "cra" not in classes:
        return split
    from gcart_jax.datasets.cifar100_names import correct_class_names

    return replace(split, classes=correct_class_names(classes), source_classes=classes)
