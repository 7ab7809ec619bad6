"""Downloading CIFAR-10 and CIFAR-100: the official archive through TFDS, or the hub's Parquet."""

import contextlib
import functools
import hashlib
import io
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import requests
from PIL import Image

from gcart_jax.datasets.cifar import read_archive
from gcart_jax.datasets.decoding import Decoder
from gcart_jax.datasets.parquet import open_shards
from gcart_jax.datasets.split import Split
from gcart_jax.errors import GcartError, wrap_errors
from gcart_jax.runtime.atomic_write import open_atomic
from gcart_jax.runtime.files import get_cache_directory
from gcart_jax.runtime.root_logger import preserve_root_logger

_log = logging.getLogger(__name__)

READ_TIMEOUT_SECONDS = 10
MAX_DOWNLOAD_SECONDS = 300
_SPLITS = ("train", "test")


class Origin(NamedTuple):
    url: str
    size: int
    sha256: str
    hub_directory: str


ORIGINS = {
    "cifar10": Origin(
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        170_052_171,
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        "plain_text",
    ),
    "cifar100": Origin(
        "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
        168_513_733,
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        "cifar100",
    ),
}


def download_split(name: str, split: str, decode: Decoder) -> Split:
    """Load a split of a CIFAR dataset, and download the dataset if it is not in the cache.

    Both splits always come from the same origin, since the origins may order the images
    differently.

    Args:
        name: "cifar10" or "cifar100".
        split: "train" or "test".
        decode: Decodes the images of the hub's Parquet files.

    Returns:
        The split, in the order of its origin.

    Raises:
        GcartError: If both downloads fail, or the cache is unreadable or unwritable.
    """
    directory = get_cache_directory() / "downloads" / name
    shards = {split_name: directory / f"{split_name}.parquet" for split_name in _SPLITS}
    with wrap_errors(f"Cannot write to {directory}", OSError):
        directory.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(directory / ".lock"), preserve_root_logger():
        if not all(map(Path.exists, shards.values())):
            try:
                return _load_with_tfds(name, split, directory)
            except GcartError as error:
                _log.warning("%s Trying the Hugging Face hub.", error)
                advice = "Download the first URL manually, and pass its path as --data.source."
                with wrap_errors(f"{error} The hub also failed", GcartError, hint=advice):
                    _download_from_hub(name, shards, decode)
    with wrap_errors(f"Cannot read {directory}", GcartError, hint="Delete that directory."):
        return open_shards(split, [shards[split]], decode)


def _download_from_hub(name: str, shards: dict[str, Path], decode: Decoder) -> None:
    from huggingface_hub import constants

    for split, path in shards.items():
        file = f"{ORIGINS[name].hub_directory}/{split}-00000-of-00001.parquet"
        _download_file(f"{constants.ENDPOINT}/datasets/uoft-cs/{name}/resolve/main/{file}", path)
        try:
            open_shards(split, [path], decode)
        except GcartError:
            path.unlink()
            raise


def _load_with_tfds(name: str, split: str, directory: Path) -> Split:
    origin = ORIGINS[name]
    archive = directory / origin.url.rpartition("/")[2]
    with wrap_errors("Cannot use tensorflow-datasets", ImportError):
        builder = _define_builder(name)(
            data_dir=get_cache_directory() / "tfds", file_format="array_record"
        )
    if not builder.is_prepared():
        # TFDS's own downloader has no timeout, and this host can take an hour.
        _download_file(origin.url, archive, origin)
        # TFDS raises whatever its writers do, and prints notices to stdout.
        with (
            wrap_errors(f"Cannot prepare {archive}", Exception),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            builder.prepare(archive)
        archive.unlink()
    with wrap_errors(f"Cannot read {builder.data_dir}", Exception):
        # TFDS shuffles records as it writes them.
        records = sorted(builder.as_data_source(split), key=lambda record: record["id"])
    pixels = np.stack([record["image"] for record in records])
    labels = np.array([record["label"] for record in records])
    return Split(split, pixels, labels, tuple(builder.info.features["label"].names))


@functools.cache
def _define_builder(dataset: str) -> Any:
    """Define a TFDS builder for `dataset`, since TFDS's own ones require TensorFlow."""
    import tensorflow_datasets as tfds  # It takes seconds to import.

    class CifarBuilder(tfds.core.GeneratorBasedBuilder):
        name = f"gcart_{dataset}"
        VERSION = tfds.core.Version("1.0.0")
        archive: Path

        def _info(self) -> Any:
            image = tfds.features.Image(shape=(32, 32, 3))
            label = tfds.features.ClassLabel()
            features = tfds.features.FeaturesDict({"id": np.int64, "image": image, "label": label})
            return tfds.core.DatasetInfo(builder=self, features=features)

        def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
            splits = {split: read_archive(self.archive, split) for split in _SPLITS}
            self.info.features["label"].names = splits["train"].classes
            return {name: self._generate_examples(split) for name, split in splits.items()}

        def _generate_examples(self, split: Split) -> Iterator[tuple[int, dict[str, Any]]]:
            for index, label in enumerate(split.labels.tolist()):
                yield (
                    index,
                    {"id": index, "image": Image.fromarray(split.pixels[index]), "label": label},
                )

        def prepare(self, archive: Path) -> None:
            self.archive = archive
            options = tfds.download.DownloadConfig(try_download_gcs=False)
            self.download_and_prepare(download_config=options)

    return CifarBuilder


def _download_file(url: str, path: Path, origin: Origin | None = None) -> None:
    """Download `url` to `path`. With an `origin`, also require a minimum rate and its SHA-256."""
    _log.info("Downloading %s", url)
    digest = hashlib.sha256()
    start_time = time.monotonic()
    with open_atomic(path) as file, wrap_errors(f"Cannot download {url}", Exception):
        try:
            response = requests.get(url, stream=True, timeout=READ_TIMEOUT_SECONDS)
        except requests.RequestException:
            raise OSError("the connection failed or timed out") from None
        with response:
            if not response.ok:
                raise OSError(f"HTTP {response.status_code}")
            while chunk := response.raw.read1(2**16, decode_content=True):
                file.write(chunk)
                digest.update(chunk)
                elapsed = time.monotonic() - start_time - READ_TIMEOUT_SECONDS
                if origin and elapsed > MAX_DOWNLOAD_SECONDS * min(file.tell() / origin.size, 1):
                    raise OSError(
                        f"at this rate it would take over {MAX_DOWNLOAD_SECONDS // 60} minutes"
                    )
        if origin and digest.hexdigest() != origin.sha256:
            raise OSError("its SHA-256 differs from the official checksum")
