"""These tests are collected only if their extras are installed. `make install-check` runs them.

Files named test_onnx_*.py need the onnx extra, and all others also need the torch extra.
"""

import importlib.util
from pathlib import Path


def are_installed(*module_names):
    return all(importlib.util.find_spec(name) for name in module_names)


if not are_installed("jax2onnx", "onnx", "onnxruntime"):
    collect_ignore_glob = ["test_*.py"]
elif not are_installed("timm", "torch", "transformers"):
    collect_ignore = [
        path.name
        for path in Path(__file__).parent.glob("test_*.py")
        if not path.name.startswith("test_onnx_")
    ]
