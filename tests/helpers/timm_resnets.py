"""Narrow ResNets in timm's naming, with seeded weights. timm.npz holds timm's logits for them."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

TIMM_OUTPUTS_PATH = Path(__file__).with_name("timm.npz")
IMAGES = np.random.RandomState(0).rand(2, 45, 64, 3).astype(np.float32)


def _generate_weights(shapes):
    rng = np.random.RandomState(1)
    tensors = {}
    for name, shape in shapes.items():
        if name.endswith("num_batches_tracked"):
            tensors[name] = np.array(7)
        elif len(shape) > 1:
            tensors[name] = np.float32(rng.randn(*shape) / np.prod(shape[1:]) ** 0.5)
        else:
            is_scale = name.endswith(("weight", "var"))
            tensors[name] = np.float32(rng.uniform(-0.3, 0.3, shape) + is_scale)
    return tensors


def write_resnet(kind, path):
    """Write a safetensors file to `path`, and return timm's logits for `IMAGES`."""
    with np.load(TIMM_OUTPUTS_PATH) as stored:
        shapes = json.loads(str(stored[f"{kind}/shapes"]))
        safetensors.numpy.save_file(_generate_weights(shapes), path)
        return stored[f"{kind}/logits"]
