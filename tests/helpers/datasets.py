"""Small datasets, written in each supported format."""

import io
import json
import pickle
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

CLASSES = ("bird", "cat", "dog")


def make_labeled_images(count, seed, size=(32, 32)):
    """Return noise images and labels, sorted by class. The label indexes the brightest channel."""
    labels = np.sort(np.arange(count) % 3)
    pixels = np.random.default_rng(seed).integers(0, 128, (count, *size, 3), np.uint8)
    pixels[np.arange(count), :, :, labels] += 100
    return pixels, labels


def encode_png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def write_class_directories(root, splits):
    for split, (pixels, labels) in splits.items():
        for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
            directory = root / split / CLASSES[label]
            directory.mkdir(parents=True, exist_ok=True)
            (directory / f"{index:04}.png").write_bytes(encode_png(image))
    return root


def write_parquet(root, splits, column="img"):
    root.mkdir(parents=True, exist_ok=True)
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": CLASSES}}}}
    for split, (pixels, labels) in splits.items():
        for shard, rows in enumerate(np.array_split(np.arange(len(labels)), 2)):
            images = [{"bytes": encode_png(image), "path": None} for image in pixels[rows]]
            table = pa.table(
                {column: images, "label": labels[rows]},
                metadata={"huggingface": json.dumps(features)},
            )
            pq.write_table(table, root / f"{split}-{shard:05}-of-00002.parquet")
    return root


def iterate_cifar_batches(splits):
    for split, (pixels, labels) in splits.items():
        planes = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1)
        names = (
            [f"data_batch_{number}" for number in range(1, 6)]
            if split == "train"
            else ["test_batch"]
        )
        parts = np.array_split(np.arange(len(labels)), len(names))
        for name, rows in zip(names, parts, strict=True):
            yield name, planes[rows], labels[rows]


def write_cifar_binary(root, splits):
    directory = root / "cifar-10-batches-bin"
    directory.mkdir(parents=True)
    (directory / "batches.meta.txt").write_text("\n".join(CLASSES) + "\n\n")
    for name, planes, labels in iterate_cifar_batches(splits):
        np.column_stack([labels, planes]).astype(np.uint8).tofile(directory / f"{name}.bin")
    return directory


class Python2Pickler(pickle._Pickler):
    """Writes both str and bytes as Python 2 strings, as in the official files."""

    def save_string(self, value):
        raw = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + len(raw).to_bytes(4, "little") + raw)

    dispatch = pickle._Pickler.dispatch | {bytes: save_string, str: save_string}


def write_cifar_python(root, splits, pickler=Python2Pickler, protocol=2):
    directory = root / "cifar-10-batches-py"
    directory.mkdir(parents=True)
    contents = {"batches.meta": {"label_names": list(CLASSES)}}
    for name, planes, labels in iterate_cifar_batches(splits):
        contents[name] = {"data": planes, "labels": labels.tolist()}
    for name, content in contents.items():
        with (directory / name).open("wb") as file:
            pickler(file, protocol).dump(content)
    return directory


def write_cifar100_binary(root, splits):
    directory = root / "cifar-100-binary"
    directory.mkdir(parents=True)
    (directory / "fine_label_names.txt").write_text("\n".join(CLASSES) + "\n")
    for split, (pixels, labels) in splits.items():
        planes = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1)
        np.column_stack([labels * 0, labels, planes]).astype(np.uint8).tofile(
            directory / f"{split}.bin"
        )
    return directory


def write_cifar100_python(root, splits):
    directory = root / "cifar-100-python"
    directory.mkdir(parents=True)
    contents = {"meta": {"fine_label_names": list(CLASSES), "coarse_label_names": ["animal"]}}
    for split, (pixels, labels) in splits.items():
        planes = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1)
        contents[split] = {"data": planes, "fine_labels": labels.tolist()}
    for name, content in contents.items():
        with (directory / name).open("wb") as file:
            Python2Pickler(file, 2).dump(content)
    return directory


def pack_archive(directory):
    archive = directory.with_name("archive.tar.gz")
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(directory, directory.name)
    return archive


def make_tiny_splits():
    return {
        "train": make_labeled_images(22, 0, (8, 12)),
        "test": make_labeled_images(9, 1, (8, 12)),
    }


def write_tiny_config(directory):
    config = {
        "data": {"source": str(write_class_directories(directory / "images", make_tiny_splits()))},
        "backbone": {"widths": [8], "blocks": [1], "precision": "float32"},
        "augment": {"crop_padding": 1},
        "train": {"epochs": 3, "batch_size": 8, "learning_rate": 0.05},
    }
    (directory / "tiny.yaml").write_text(json.dumps(config))
    return directory / "tiny.yaml"


def corrupt_file(path, mode):
    """Truncate a file at its middle if `mode` is "cut", and otherwise flip one bit there."""
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle] ^= 1
    path.write_bytes(content[:middle] if mode == "cut" else content)
