"""The weights that produced gcart.npz, as Flax parameters."""

import re

import numpy as np
from flax.traverse_util import unflatten_dict


def load_gcart_params(reference, name="gcart"):
    return {
        "hypernetwork": {
            "hidden": {"kernel": reference[f"{name}/w1"], "bias": reference[f"{name}/b1"]},
            "output": {"kernel": reference[f"{name}/w2"], "bias": reference[f"{name}/b2"]},
        }
    }


def generate_resnet_variables(reference):
    """Regenerate the ResNet's params and batch statistics from their seeds."""
    params, statistics = {}, {}
    for seed, entry in enumerate(reference["system/parameters"]):
        name, sizes = entry.split()
        shape = tuple(map(int, sizes.split("x")))
        layer, kind = name.rsplit(".", 1)
        layer = _to_flax_path(layer)
        noise = np.random.RandomState(seed).standard_normal(shape)
        if kind == "bias":
            params[*layer, "bias"] = 0.1 * noise
        elif len(shape) == 1:
            params[*layer, "scale"] = 1 + 0.1 * noise
            statistics[*layer, "mean"], statistics[*layer, "var"] = np.zeros(shape), np.ones(shape)
        else:
            kernel = noise / np.sqrt(np.prod(shape[1:]))
            params[*layer, "kernel"] = kernel.transpose(*range(2, len(shape)), 1, 0)
    return [
        unflatten_dict({path: array.astype(np.float32) for path, array in flat.items()})
        for flat in (params, statistics)
    ]


def _to_flax_path(layer):
    block = re.fullmatch(r"layer(\d)\.(\d)\.(.+)", layer)
    if block:
        submodules = {
            "conv1": ("first", "conv"),
            "bn1": ("first", "norm"),
            "conv2": ("second", "conv"),
            "bn2": ("second", "norm"),
            "downsample.0": ("shortcut", "conv"),
            "downsample.1": ("shortcut", "norm"),
        }
        return (f"stage{block[1]}_block{int(block[2]) + 1}", *submodules[block[3]])
    return {"conv1": ("stem", "conv"), "bn1": ("stem", "norm"), "fc": ("head",)}[layer]
