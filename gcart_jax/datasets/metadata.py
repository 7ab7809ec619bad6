"""Serializing facts about a training set as the string metadata of safetensors and ONNX files."""

import base64
import json
from collections.abc import Mapping

import numpy as np

from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import wrap_errors

_BIT_DEPTH_KEY = "gcart_bit_depth"
_TRAINING_IMAGES_KEY = "gcart_training_images"
_HASH_DTYPE = "<u8"


def write_bit_depth(depth: BitDepth | None) -> dict[str, str]:
    """Serialize `depth`. None gives no entry."""
    return {_BIT_DEPTH_KEY: json.dumps(depth)} if depth else {}


def read_bit_depth(metadata: Mapping[str, str]) -> BitDepth | None:
    """Invert `write_bit_depth`."""
    if _BIT_DEPTH_KEY not in metadata:
        return None
    with wrap_errors(f"The metadata {_BIT_DEPTH_KEY} is invalid", ValueError, TypeError):
        return BitDepth(*json.loads(metadata[_BIT_DEPTH_KEY]))


def write_training_images(images: TrainingImages) -> dict[str, str]:
    """Serialize the hashes as base64 inside a JSON object."""
    record = {
        name: base64.b64encode(np.unique(hashes).astype(_HASH_DTYPE).tobytes()).decode()
        for name, hashes in (
            ("supervised", images.supervised),
            ("unsupervised", images.unsupervised),
        )
    }
    return {_TRAINING_IMAGES_KEY: json.dumps(record | {"is_complete": images.is_complete})}


def read_training_images(metadata: Mapping[str, str]) -> TrainingImages:
    """Invert `write_training_images`. Metadata without its key gives an incomplete, empty set."""
    if _TRAINING_IMAGES_KEY not in metadata:
        return TrainingImages(is_complete=False)
    context = f"The metadata {_TRAINING_IMAGES_KEY} is invalid"
    with wrap_errors(context, ValueError, KeyError, TypeError):
        record = json.loads(metadata[_TRAINING_IMAGES_KEY])
        supervised, unsupervised = (
            np.frombuffer(base64.b64decode(record[name]), _HASH_DTYPE)
            for name in ("supervised", "unsupervised")
        )
        return TrainingImages(supervised, unsupervised, record["is_complete"])
