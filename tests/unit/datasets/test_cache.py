"""The cache of decoded splits."""

import os
import time

import numpy as np
import pytest

from gcart_jax.datasets import loading
from gcart_jax.datasets.cache import CacheKey, load_or_compute
from tests.helpers import datasets
from tests.helpers.dataset_formats import FORMAT_SPLITS, assert_split_equal, load_train
from tests.helpers.datasets import encode_png


def test_cached_split_is_not_decoded_again(write_dataset, monkeypatch):
    source = write_dataset("directories")
    load_train(source)
    monkeypatch.setattr(loading, "decode_image", lambda *_: pytest.fail("decoded again"))
    assert_split_equal(load_train(source), FORMAT_SPLITS["train"])


def test_changed_content_with_the_same_mtime_invalidates_the_entry(write_dataset):
    source = write_dataset("binary")
    before = load_train(source)
    batch = source / "data_batch_1.bin"
    times = batch.stat()
    batch.write_bytes(b"\x02" + batch.read_bytes()[1:])
    os.utime(batch, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (before.labels[0], load_train(source).labels[0]) == (0, 2)


@pytest.mark.parametrize("mode", ["flip", "cut"])
def test_corrupt_entry_is_rebuilt(write_dataset, cache_directory, mode):
    source = write_dataset("binary")
    load_train(source)
    (entry,) = cache_directory.rglob("*.npz")
    datasets.corrupt_file(entry, mode)
    assert_split_equal(load_train(source), FORMAT_SPLITS["train"])


def test_repeated_edits_keep_one_private_entry(write_dataset, cache_directory):
    source = write_dataset("directories")
    for level in range(4):
        (source / "train/cat/0005.png").write_bytes(
            encode_png(np.full((32, 32, 3), level, np.uint8))
        )
        assert load_train(source, memory_gib=1.0 + level).pixels[5].max() == level
    (entry,) = cache_directory.rglob("*.npz")
    assert entry.stat().st_mode & 0o077 == 0


def test_least_recently_used_entry_is_evicted(cache_directory, monkeypatch):
    monkeypatch.setattr("gcart_jax.datasets.cache.MAX_BYTES", 25_000)
    computed = []
    for name in "abacab":
        load_or_compute(
            CacheKey(name, ""), lambda name=name: computed.append(name) or {"x": np.zeros(1000)}
        )
        time.sleep(0.02)
    assert computed == list("abcb")
    assert len(list(cache_directory.rglob("*.npz"))) == 2
