"""Running a model in an ONNX file, and reading its input and output from its graph."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gcart_jax.compare.adapters import onnx_metadata
from gcart_jax.compare.adapters.model import CLASSIFIERS_ONLY_MESSAGE, ExternalModel
from gcart_jax.compare.adapters.preprocessing import IDENTITY_NORMALIZATION
from gcart_jax.config.requests import ModelSpec
from gcart_jax.datasets.cache import digest_files
from gcart_jax.datasets.metadata import read_bit_depth, read_training_images
from gcart_jax.errors import ConfigError, ModelError, require_extra, wrap_errors

with require_extra("An ONNX file", "onnx"):
    import onnx
    import onnxruntime

_DTYPES: dict[str, type[np.generic]] = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
}
_SCORE_TYPES = {"Softmax": "probabilities"} | dict.fromkeys(
    ("Gemm", "MatMul", "Conv", "LogSoftmax"), "logits"
)
_SCORE_PRESERVING_OPERATORS = frozenset(
    ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Add", "GlobalAveragePool")
)


def create_session(model: str | bytes) -> onnxruntime.InferenceSession:
    """Create a CPU session for a model's path or its serialized content."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Otherwise it also logs each error that it raises.
    # Spin-waiting threads would take cores from the front-end.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class OnnxModel:
    """An ONNX Runtime session and its image input. A dimension is None if it is dynamic."""

    name: str
    path: Path
    session: onnxruntime.InferenceSession
    input_name: str
    dtype: type[np.generic]
    has_batch_axis: bool
    batch_size: int | None
    height: int | None
    width: int | None
    output_name: str | None
    """The output that holds the class scores, or None if that is ambiguous."""

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Return the class scores for preprocessed images, in batches of the model's own size."""
        if self.output_name is None:
            raise ModelError(
                f"{self.name} has the outputs {_format_values(self.session.get_outputs())}, and "
                f"{CLASSIFIERS_ONLY_MESSAGE}. Select the scores with --output_name."
            )
        inputs = self.session.get_inputs()
        if len(inputs) > 1:
            raise ModelError(
                f"{self.name} has the inputs {_format_values(inputs)}, and "
                f"{CLASSIFIERS_ONLY_MESSAGE} whose one input is images."
            )
        images = np.rint(255 * images.clip(0, 1)) if self.dtype is np.uint8 else images
        images = images.astype(self.dtype)
        batch_size = self.batch_size or len(images)
        batches = np.split(images, range(batch_size, len(images), batch_size))
        return np.concatenate([self._predict_batch(batch, batch_size) for batch in batches])

    def trace_score_type(self) -> str | None:
        """Return `logits` or `probabilities`, if the final operator of the graph determines it."""
        graph = onnx.load(self.path, load_external_data=False).graph
        producers = {name: node for node in graph.node for name in node.output}
        node = producers.get(self.output_name)
        while node is not None and node.op_type in _SCORE_PRESERVING_OPERATORS:
            parents = (producers[name] for name in node.input if name in producers)
            node = next((parent for parent in parents if parent.op_type != "Constant"), None)
        return None if node is None else _SCORE_TYPES.get(node.op_type)

    def _predict_batch(self, images: np.ndarray, batch_size: int) -> np.ndarray:
        padded = np.resize(images, (batch_size, *images.shape[1:]))
        feeds = {self.input_name: padded if self.has_batch_axis else padded[0]}
        with wrap_errors(f"Inference failed for {self.name}", Exception):
            scores = np.asarray(self.session.run([self.output_name], feeds)[0])
        scores = scores[None] if scores.ndim == 1 and not self.has_batch_axis else scores
        # Some networks end in a pooled 1x1 feature map.
        if scores.shape[:1] != (batch_size,) or scores.ndim < 2 or set(scores.shape[2:]) - {1}:
            raise ModelError(
                f"{CLASSIFIERS_ONLY_MESSAGE}, but the output {self.output_name} of {self.name} has "
                f"shape {scores.shape} for {batch_size} images, expected one row per image."
            )
        return scores.reshape(scores.shape[:2])[: len(images)]


def open_onnx(path: Path, flags: ModelSpec, reads_classes: bool) -> ExternalModel:
    """Open an ONNX file that takes RGB images. It need not be a classifier until it is scored.

    Args:
        path: The file.
        flags: The user's flags. Metadata that they override is not read.
        reads_classes: Whether to read class names from the metadata.

    Returns:
        The model, with the preprocessing in its metadata. The flags are not yet applied to that.

    Raises:
        ConfigError: If its layout is ambiguous, or a flag contradicts its graph.
        GcartError: If the file cannot be loaded, or does not take RGB images.
    """
    name = str(flags.model)
    with wrap_errors(f"Cannot load {name}", Exception):
        session = create_session(str(path))
    model_meta = session.get_modelmeta()
    metadata = model_meta.custom_metadata_map
    image_input = _find_image_input(name, session)
    dimensions = [
        size if isinstance(size, int) and size > 0 else None for size in image_input.shape
    ]
    has_batch_axis = len(dimensions) == 4
    batch_size, *axes = dimensions if has_batch_axis else [1, *dimensions]
    layout = _resolve_layout(name, image_input.shape, axes, flags.layout)
    height, width = axes[:2] if layout == "nhwc" else axes[1:]
    if flags.size and (height or flags.size[0], width or flags.size[1]) != flags.size:
        raise ConfigError(
            f"{name} takes {image_input.shape}, which contradicts --size {list(flags.size)}."
        )
    model = OnnxModel(
        name,
        path,
        session,
        image_input.name,
        _DTYPES[image_input.type],
        has_batch_axis,
        batch_size,
        height,
        width,
        _select_output(name, session, flags.output_name or metadata.get(onnx_metadata.OUTPUT_KEY)),
    )
    with wrap_errors(f"Cannot read the metadata of {name}", ValueError, KeyError):
        training_images = read_training_images(metadata)
        preprocessing = onnx_metadata.read_preprocessing(metadata, model_meta.graph_name, flags)
        classes = onnx_metadata.read_class_names(metadata) if reads_classes else None
    preprocessing = replace(
        preprocessing, layout=layout, size=(height, width) if height and width else None
    )
    if model.dtype is np.uint8:
        preprocessing = replace(preprocessing, is_fixed=True, **IDENTITY_NORMALIZATION)
    return ExternalModel(
        name,
        preprocessing,
        model.predict,
        classes,
        to_onnx=lambda _: onnx.load(path),
        pools_outputs=metadata.get(onnx_metadata.POOLS_KEY) == "true",
        score_type=metadata.get(onnx_metadata.SCORE_TYPE_KEY),
        onnx=model,
        bit_depth=read_bit_depth(metadata),
        load_training_images=lambda: training_images,
        compute_digest=lambda: digest_files(path.parent, [path]),
    )


def _find_image_input(name: str, session: onnxruntime.InferenceSession) -> onnxruntime.NodeArg:
    inputs = [value for value in session.get_inputs() if value.type in _DTYPES]
    for rank in (4, 3):
        candidates = [value for value in inputs if len(value.shape) == rank]
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    raise ModelError(
        f"{name} must have exactly one image input, of floats or uint8, but has "
        f"{_format_values(session.get_inputs())}."
    )


def _resolve_layout(name: str, shape: object, axes: list[int | None], flag: str | None) -> str:
    channel_counts = {"nchw": axes[0], "nhwc": axes[2]}
    compatible_layouts = [layout for layout, count in channel_counts.items() if count in (3, None)]
    if not compatible_layouts:
        raise ModelError(f"{name} takes {shape}, which has no axis of 3 RGB channels.")
    if flag and flag not in compatible_layouts:
        raise ConfigError(f"{name} takes {shape}, which contradicts --layout {flag}.")
    candidates = [
        layout for layout in compatible_layouts if channel_counts[layout] == 3
    ] or compatible_layouts
    if not flag and len(candidates) > 1:
        raise ConfigError(f"Ambiguous channel axis: {name} takes {shape}. Pass --layout.")
    return flag or candidates[0]


def _select_output(
    name: str, session: onnxruntime.InferenceSession, requested: str | None
) -> str | None:
    """Return the requested output, the only one, or the only one that is named like logits."""
    names = [output.name for output in session.get_outputs()]
    if requested and requested not in names:
        raise ConfigError(f"--output_name must be one of {names} for {name}, got {requested!r}.")
    choices = (
        [requested] if requested else names,
        [output for output in names if output.lower() == "logits"],
        [output for output in names if "logit" in output.lower() and "aux" not in output.lower()],
    )
    return next((outputs[0] for outputs in choices if len(outputs) == 1), None)


def _format_values(values: list[onnxruntime.NodeArg]) -> str:
    return ", ".join(f"{value.name} {value.shape}" for value in values)
