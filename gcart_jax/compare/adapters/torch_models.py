"""timm and Transformers classifiers, run by PyTorch, and differentiable from JAX."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.preprocessing import PreprocessingConfig
from gcart_jax.datasets.cache import digest_files
from gcart_jax.datasets.class_names import OutputNames, parse_class_names
from gcart_jax.errors import ModelError, require_extra, wrap_errors
from gcart_jax.models.timm_weights import parse_label_names
from gcart_jax.runtime.callbacks import call_on_host

if TYPE_CHECKING:
    from onnx import ModelProto

with require_extra("A timm or Transformers model", "torch"):
    import torch

    from gcart_jax.compare.adapters import processors

_LoadedNetwork = tuple[torch.nn.Module, PreprocessingConfig, int, list[OutputNames] | None]
"""A network, its preprocessing, its output count and its output names."""


class _FrozenNetwork(torch.nn.Module):
    """A float32 network in evaluation mode, with frozen weights, that returns bare logits."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network.float().eval().requires_grad_(False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        output = self.network(images)
        return getattr(output, "logits", output)

    def to_tensor(self, array: np.ndarray) -> torch.Tensor:
        """Copy `array` to the module's current device."""
        return torch.tensor(array, device=next(self.parameters()).device)

    def compute_logits(self, images: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self(self.to_tensor(images).to(memory_format=torch.channels_last)).cpu().numpy()


def open_torch(name: str, directory: Path, model_config: dict[str, Any]) -> ExternalModel:
    """Load a timm or Transformers classifier, without executing any code in its directory.

    Args:
        name: The model's name in messages and results.
        directory: Contains config.json and the safetensors weights.
        model_config: The parsed config.json.

    Returns:
        The model, on a CUDA device if PyTorch has one.

    Raises:
        ModelError: If it has no safetensors weights.
        GcartError: If its library cannot load it, or it is not a trained classifier.
    """
    if not any(directory.glob("*.safetensors")):
        raise ModelError(
            f"{name} has no safetensors weights. Pickled weights can execute code, so they are "
            "not loaded."
        )
    # A timm model that Transformers saved has both keys.
    is_timm = "architecture" in model_config and "model_type" not in model_config
    load = _load_timm if is_timm else _load_transformers
    # Both libraries propagate any exception from the model's constructor.
    with wrap_errors(f"Cannot load {name}", Exception), require_extra(name, "torch"):
        network, preprocessing, output_count, classes = load(directory)
    module = _FrozenNetwork(network).eval().to("cuda" if torch.cuda.is_available() else "cpu")

    def forward(images: np.ndarray) -> np.ndarray:
        with wrap_errors(f"Inference failed for {name}", RuntimeError, ValueError, AssertionError):
            return module.compute_logits(images)

    files = sorted([*directory.glob("*.safetensors"), *directory.glob("*config.json")])
    return ExternalModel(
        name,
        preprocessing,
        forward,
        classes and add_wordnet_ids(classes),
        _wrap_as_jax_function(module, output_count),
        partial(_convert_to_onnx, module),
        score_type="logits",
        compute_digest=partial(digest_files, directory, files),
    )


def _load_timm(directory: Path) -> _LoadedNetwork:
    import timm

    network = timm.create_model(f"local-dir:{directory}", pretrained=True)
    if not network.num_classes:
        raise ValueError("it has no classifier head")
    labels = network.pretrained_cfg.get("label_names")
    if not labels:
        subset = timm.data.infer_imagenet_subset(network)
        labels = get_imagenet_labels(subset) if subset else None
    preprocessing = processors.read_timm_preprocessing(network.pretrained_cfg)
    return (
        network,
        preprocessing,
        network.num_classes,
        parse_class_names(labels) if labels else None,
    )


def _load_transformers(directory: Path) -> _LoadedNetwork:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network, loading_info = transformers.AutoModelForImageClassification.from_pretrained(
        directory, use_safetensors=True, output_loading_info=True, **processors.LOCAL_ONLY
    )
    if loading_info["missing_keys"]:
        missing_key = min(loading_info["missing_keys"])
        raise ValueError(f"it has no weights for {missing_key}, so it is not a trained classifier")
    config = network.config
    preprocessing = (
        processors.read_timm_preprocessing(config.pretrained_cfg)
        if config.model_type == "timm_wrapper"
        else processors.read_transformers_preprocessing(directory)
    )
    labels = [name for _, name in sorted(config.id2label.items())]
    has_names = parse_label_names({"label_names": labels}) is not None
    classes = parse_class_names(config.id2label) if has_names else None
    return network, preprocessing, config.num_labels, classes


def get_imagenet_labels(subset: str) -> list[str]:
    """Return the WordNet id and the name of each class of one of timm's ImageNet subsets."""
    from timm.data import ImageNetInfo

    info = ImageNetInfo(subset)
    return [
        f"{wordnet_id} {info.label_name_to_description(wordnet_id, False)}"
        for wordnet_id in info.label_names()
    ]


def add_wordnet_ids(classes: list[OutputNames]) -> list[OutputNames]:
    """Add ImageNet's aliases to each output that has both the index and a name of its class."""
    imagenet = parse_class_names(get_imagenet_labels("imagenet-1k"))
    if len(classes) != len(imagenet):
        return classes
    return [
        names if set(names).isdisjoint(aliases) else tuple(dict.fromkeys(names + aliases))
        for names, aliases in zip(classes, imagenet, strict=True)
    ]


def _wrap_as_jax_function(
    module: _FrozenNetwork, output_count: int
) -> Callable[[jax.Array], jax.Array]:
    """Wrap `module` as a JAX function. PyTorch computes both passes, in host callbacks."""
    # The input and the logits of the latest forward pass, which retain its autograd graph.
    saved_pass: list[torch.Tensor] = []

    def run_forward(images: np.ndarray) -> np.ndarray:
        with torch.enable_grad():
            inputs = module.to_tensor(images).to(memory_format=torch.channels_last).requires_grad_()
            saved_pass[:] = inputs, module(inputs)
        return saved_pass[1].detach().cpu().numpy()

    def run_backward(images: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
        # JAX does not guarantee the order of callbacks, so the saved graph may be of other images.
        if not saved_pass or not np.array_equal(saved_pass[0].detach().cpu().numpy(), images):
            run_forward(images)
        inputs, logits = saved_pass
        saved_pass.clear()
        (gradient,) = torch.autograd.grad(logits, inputs, module.to_tensor(cotangent))
        return gradient.contiguous().cpu().numpy()

    def call_forward(callback: Callable[[np.ndarray], np.ndarray], images: jax.Array) -> jax.Array:
        return call_on_host(callback, (len(images), output_count), images)

    def call_backward(images: jax.Array, cotangent: jax.Array) -> tuple[jax.Array]:
        return (call_on_host(run_backward, images.shape, images, cotangent),)

    apply = jax.custom_vjp(lambda images: call_forward(module.compute_logits, images))
    apply.defvjp(lambda images: (call_forward(run_forward, images), images), call_backward)
    return apply


def _convert_to_onnx(module: _FrozenNetwork, preprocessing: PreprocessingConfig) -> "ModelProto":
    example = preprocessing(np.zeros((2, *(preprocessing.size or ()), 3)))
    with warnings.catch_warnings(action="ignore"):
        exported = torch.onnx.export(
            module.cpu(),
            (torch.tensor(example).float().contiguous(),),
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            output_names=["logits"],
            dynamo=True,
            verbose=False,
        )
    return exported.model_proto
