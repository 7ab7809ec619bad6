"""The command that installs an optional extra."""

import importlib.util

_TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def format_install_hint(extra: str) -> str:
    """Return the sentence with the command that installs `extra` and keeps JAX's GPU support.

    jaxlib loads only a CUDA plug-in of its own version, so pip must resolve the two together.
    PyTorch's CUDA build would overwrite the cuDNN and NCCL that the plug-in loads.
    """
    if importlib.util.find_spec("jax_cuda12_plugin") is None:
        return f"Install it with: pip install 'gcart-jax[{extra}]'"
    command = f"pip install 'gcart-jax[{extra},cuda]'"
    if extra == "torch":
        command = f"pip install torch torchvision --index-url {_TORCH_CPU_INDEX} && {command}"
    return f"Install it with: {command}"
