"""Small TFDS datasets, built from arrays without a download."""

import json
import struct

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image
from tensorboard.summary.writer.record_writer import masked_crc32c

from tests.helpers.datasets import CLASSES


def define_builder(name, splits, classes=CLASSES, extra_features=None, on_generate=lambda: None):
    """Register a builder whose features are `photo`, `species`, `index` and `extra_features`."""

    def describe_dataset(builder):
        features = {
            "photo": tfds.features.Image(),
            "species": tfds.features.ClassLabel(names=classes),
            "index": tfds.features.Scalar(np.int64),
            **(extra_features or {}),
        }
        features = tfds.features.FeaturesDict(features)
        return tfds.core.DatasetInfo(
            builder=builder, features=features, supervised_keys=("photo", "species")
        )

    def generate_examples(builder, pixels, labels):
        on_generate()
        for index, (image, label) in enumerate(zip(pixels, labels.tolist(), strict=True)):
            example = {"photo": Image.fromarray(image), "species": label, "index": index}
            yield index, example | dict.fromkeys(extra_features or (), 0)

    def generate_splits(builder, download_manager):
        return {split: generate_examples(builder, *arrays) for split, arrays in splits.items()}

    members = {
        "name": name,
        "VERSION": tfds.core.Version("1.0.0"),
        "__module__": __name__,
        "_info": describe_dataset,
        "_split_generators": generate_splits,
        "_generate_examples": generate_examples,
    }
    return type(tfds.core.GeneratorBasedBuilder)(name, (tfds.core.GeneratorBasedBuilder,), members)


def prepare_directory(data_directory, name, splits, file_format="array_record", **options):
    """Build a dataset, and return its builder, whose `data_dir` is the prepared directory."""
    builder = define_builder(name, splits, **options)(
        data_dir=data_directory, file_format=file_format
    )
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return builder


def convert_to_tfrecord(builder):
    """Rewrite one-shard splits in TFDS's default format, which only TensorFlow lets it write."""
    raw_bytes = tfds.decode.DeserializeMethod.RAW_BYTES
    for split, info in builder.info.splits.items():
        (path,) = info.filepaths
        with open(str(path).replace(".array_record-", ".tfrecord-"), "wb") as file:
            for record in builder.as_data_source(split, deserialize_method=raw_bytes):
                for part in (struct.pack("<Q", len(record)), record):
                    file.write(part + struct.pack("<I", masked_crc32c(part)))
        path.unlink()
    info_path = builder.data_path / "dataset_info.json"
    info_path.write_text(json.dumps(json.loads(info_path.read_text()) | {"fileFormat": "tfrecord"}))
