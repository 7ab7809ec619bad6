"""Resolving `tfds:NAME` to a prepared directory, which TFDS downloads and builds if necessary."""

import contextlib
import io
import logging
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import filelock

from gcart_jax.errors import DatasetError, GcartError, wrap_errors
from gcart_jax.runtime.files import get_cache_directory
from gcart_jax.runtime.root_logger import preserve_root_logger

_log = logging.getLogger(__name__)


def prepare_dataset(name: str) -> Path:
    """Find a dataset in TFDS's data directory, or prepare it there.

    Args:
        name: As for `tfds.builder`: NAME, NAME/CONFIG, and either with :VERSION.

    Returns:
        The directory of its records.

    Raises:
        GcartError: If the name is unknown, the dataset is not for image classification, its
            builder needs TensorFlow or another missing package, or its preparation fails.
    """
    import tensorflow_datasets as tfds  # It takes seconds to import.

    from gcart_jax.datasets.tfds_directory import select_features

    # TFDS reads the variable only when it is imported.
    open_builder = partial(tfds.builder, name, data_dir=os.environ.get("TFDS_DATA_DIR") or None)
    with wrap_tfds_errors(f"Cannot use tfds:{name}"):
        try:
            builder = open_builder()
        except tfds.core.registered.DatasetNotFoundError as error:
            match = re.search(r"Did you mean: \S+ -> (\S+)", str(error))
            suggestion = f". The closest name is {match[1]}" if match else ""
            raise DatasetError(
                "TFDS has no such builder, and no such dataset is prepared in TFDS_DATA_DIR, "
                f"which defaults to ~/tensorflow_datasets{suggestion}"
            ) from None
        if not builder.is_prepared():
            select_features(builder.info)
            get_cache_directory().mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(get_cache_directory() / "tfds.lock"):
                builder = open_builder()  # Another process may have prepared it meanwhile.
                if not builder.is_prepared():
                    _log.info("Preparing tfds:%s in %s", name, builder.data_dir)
                    with contextlib.redirect_stdout(io.StringIO()):
                        builder.download_and_prepare(
                            download_config=tfds.download.DownloadConfig(try_download_gcs=False),
                            file_format="array_record",  # Writing TFRecord needs TensorFlow.
                        )
        return Path(builder.data_dir)


@contextlib.contextmanager
def wrap_tfds_errors(context: str) -> Iterator[None]:
    """Re-raise any exception of TFDS as a `GcartError`, which says so if TensorFlow is missing."""
    with wrap_errors(context, Exception), preserve_root_logger():
        try:
            yield
        except Exception as error:
            if isinstance(error, GcartError) or not _is_caused_by_missing_tensorflow(error):
                raise
            raise DatasetError(
                "its builder needs TensorFlow, which is not installed. Run `pip install "
                "tensorflow-cpu`, or prepare it in another environment and pass its directory"
            ) from error


def _is_caused_by_missing_tensorflow(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, ImportError) and error.name == "tensorflow":
            return True
        error = error.__cause__ or error.__context__
    return False
