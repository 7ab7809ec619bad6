"""Conversion of front-ends and classifiers to ONNX. Each result is verified in ONNX Runtime."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from gcart_jax.arrays import from_images, to_images
from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.onnx_metadata import GRAPH_NAME, build_metadata
from gcart_jax.datasets.metadata import write_bit_depth, write_training_images
from gcart_jax.enhancement.black_bars import SAMPLES_PER_LINE, find_picture_boxes
from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.errors import ConfigError, ModelError, require_extra, wrap_errors
from gcart_jax.frontends.sampled_correction import SampledCorrection
from gcart_jax.inference.classifier import Model
from gcart_jax.models.classifier import build_classifier
from gcart_jax.runtime.dispatch import use_reference_implementations

with require_extra("ONNX export", "onnx"):
    import jax2onnx
    import onnx
    from jax2onnx.plugins.jax.lax import gather

    from gcart_jax.export import onnx_graphs
    from gcart_jax.export.onnx_bars import crop_to_pictures
    from gcart_jax.export.onnx_strips import convert_in_strips
    from gcart_jax.export.onnx_verification import VerifiedModel, verify_joined_model, verify_model

OPSET = 21
_CONVERSION_ADVICE = "All built-in front-ends except he and clahe can be exported."
_VERIFICATION_SHAPES = ((1, 64, 48), (3, 37, 53))
_VERIFICATION_SIDE = 256  # For a joined model with a dynamic size. Common strides divide it.


def export_frontend(enhancer: Enhancer, dtype: str, ignore_bars: bool = False) -> VerifiedModel:
    """Export a graph from `images` to `enhanced`, with a dynamic batch size, height and width.

    Args:
        enhancer: The front-end.
        dtype: The dtype of the input and the output: `float32` or `uint8`.
        ignore_bars: If False, the graph crops black bars first, as `Enhancer.enhance` does, and
            applies a `SampledCorrection` in strips. If True, it has no control flow.

    Returns:
        The verified model.

    Raises:
        GcartError: If conversion or verification fails.
    """
    name = f"The front-end {enhancer.config.kind}"
    input_shapes = {"images": ("batch", "height", "width")}
    if isinstance(enhancer.frontend, SampledCorrection) and not ignore_bars:
        variables = jax.device_get(enhancer.variables)
        convert = partial(_convert_function, name)
        exported = convert_in_strips(enhancer.frontend, variables, dtype, convert)
    else:
        exported = _convert_to_onnx(name, _bind_frontend(enhancer), input_shapes, dtype, "enhanced")
    metadata = write_training_images(enhancer.load_training_images())
    if ignore_bars:
        onnx.helper.set_model_props(exported, metadata)
        reference = partial(enhance_images, enhancer.frontend, enhancer.variables)
        return verify_model(name, exported, reference, _VERIFICATION_SHAPES, dtype)
    sample_shapes: dict[str, tuple[int | str, ...]] = {
        "row_samples": ("batch", "height", SAMPLES_PER_LINE),
        "column_samples": ("batch", SAMPLES_PER_LINE, "width"),
    }
    find_boxes = partial(find_picture_boxes, jax.numpy)
    box_finder = _convert_to_onnx(name, find_boxes, sample_shapes, dtype, "boxes")
    exported = crop_to_pictures(exported, box_finder)
    onnx.helper.set_model_props(exported, metadata)
    return verify_model(name, exported, enhancer.enhance, _VERIFICATION_SHAPES, dtype)


def export_classifier(model: Model, dtype: str, enhancer: Enhancer | None = None) -> VerifiedModel:
    """Export a graph from `images` at the training size to float32 `logits`, for any batch size.

    Args:
        model: A run's classifier, including its own front-end.
        dtype: The dtype of the input: `float32` or `uint8`.
        enhancer: An additional front-end that is applied first.

    Returns:
        The verified model. Its metadata has the classes, crop, bit depth and training images.

    Raises:
        GcartError: If conversion or verification fails.
    """
    size = model.run.data.image_size
    config = model.run.config
    config = replace(config, backbone=replace(config.backbone, precision="float32"))
    classifier = build_classifier(config, len(model.classes))
    variables = jax.device_get(model.variables)
    name = f"The classifier with the front-end {config.frontend.kind}"
    apply_frontend = _bind_frontend(enhancer) if enhancer else None

    def predict(pixels: jax.Array) -> jax.Array:
        images = to_images(pixels)
        return classifier.apply(variables, apply_frontend(images) if apply_frontend else images)[0]

    exported = _convert_to_onnx(name, predict, {"images": ("batch", *size)}, dtype, "logits")
    training_images = model.run.load_training_images()
    if enhancer:
        training_images |= enhancer.load_training_images()
    values = {"classes": model.classes, "crop": config.data.crop}
    metadata = {key: json.dumps(value) for key, value in values.items() if value}
    metadata |= write_bit_depth(model.run.bit_depth)
    onnx.helper.set_model_props(exported, metadata | write_training_images(training_images))
    return verify_model(name, exported, jax.jit(predict), [(1, *size), (3, *size)], dtype)


def export_joined(enhancer: Enhancer, model: ExternalModel, dtype: str) -> VerifiedModel:
    """Export one graph that applies the front-end, the model's normalization and then the model.

    Args:
        enhancer: The front-end.
        model: An ONNX, timm or Transformers model. An ONNX model need not be a classifier.
        dtype: The dtype of the input `images`: `float32` or `uint8`.

    Returns:
        The verified model, which keeps the other inputs, the outputs and the metadata of `model`.

    Raises:
        ConfigError: If the model's normalization or input size is unknown.
        ModelError: If the model is a registered function.
        GcartError: If conversion or verification fails.
    """
    preprocessing = model.preprocessing
    name = f"{model.name} with the front-end {enhancer.config.kind}"
    if model.to_onnx is None:
        raise ModelError(
            f"{model.name} is a function, which cannot be exported. Save it as an ONNX file, and "
            "pass that as --model."
        )
    model.require_normalization()
    source = model.onnx
    height: int | None
    width: int | None
    if preprocessing.size:
        height, width = preprocessing.size
    elif source:
        height, width = source.height, source.width
    else:
        raise ConfigError(f"{model.name} does not specify its input size. Pass --size.")
    batch_size = source.batch_size if source else None
    input_dtype = source.dtype if source else np.float32
    verification_size = (height or _VERIFICATION_SIDE, width or _VERIFICATION_SIDE)
    if model.classes:  # Scoring checks that there is one name for each output.
        model.compute_scores(np.zeros((1, *verification_size, 3), np.float32))
    with wrap_errors(f"{model.name} cannot be converted to ONNX opset {OPSET}", Exception):
        original = model.to_onnx(preprocessing)
        converted = onnx_graphs.upgrade_opset(original, OPSET)
    apply_frontend = _bind_frontend(enhancer)

    def preprocess(pixels: jax.Array) -> jax.Array:
        model_input = preprocessing(apply_frontend(to_images(pixels)))
        if source and not source.has_batch_axis:
            model_input = model_input[0]
        if input_dtype is np.uint8:
            return from_images(model_input, input_dtype)
        return model_input.astype(input_dtype)

    shape = (batch_size or "batch", height or "height", width or "width")
    opset = onnx_graphs.get_opset(converted)
    frontend = _convert_to_onnx(name, preprocess, {"images": shape}, dtype, "prepared", opset)
    # Some detectors declare a dynamic batch axis but run only one image.
    shapes = [(count, *verification_size) for count in ([batch_size or 1] if source else [1, 3])]
    verified_frontend = verify_model(name, frontend, jax.jit(preprocess), shapes, dtype)
    with wrap_errors(f"{name} cannot be merged into one graph", Exception):
        input_name = source.input_name if source else converted.graph.input[0].name
        joined = onnx_graphs.join_models(frontend, converted, input_name)
    metadata = build_metadata(model, {entry.key: entry.value for entry in original.metadata_props})
    training_images = model.load_training_images() | enhancer.load_training_images()
    onnx.helper.set_model_props(joined, metadata | write_training_images(training_images))
    verified = verify_joined_model(name, joined, verified_frontend.content, model, shapes, dtype)
    max_difference = max(verified_frontend.max_difference, verified.max_difference)
    return VerifiedModel(verified.content, max_difference)


def _bind_frontend(enhancer: Enhancer) -> Callable[[jax.Array], Any]:
    """Return the front-end as a function of pixels. Its output has the dtype of its input."""
    return partial(
        enhancer.frontend.apply, jax.device_get(enhancer.variables), method="enhance_pixels"
    )


def _convert_to_onnx(
    name: str,
    function: Callable[..., jax.Array],
    input_shapes: Mapping[str, Sequence[int | str]],
    dtype: str,
    output_name: str,
    opset: int = OPSET,
) -> onnx.ModelProto:
    """Convert a function of images. Each of `input_shapes` gets a last axis of 3 channels."""
    inputs = {key: jax.ShapeDtypeStruct((*shape, 3), dtype) for key, shape in input_shapes.items()}
    return _convert_function(name, function, inputs, [output_name], opset)


def _convert_function(
    name: str,
    function: Callable[..., object],
    inputs: Mapping[str, jax.ShapeDtypeStruct],
    output_names: list[str],
    opset: int = OPSET,
) -> onnx.ModelProto:
    """Trace and simplify `function`. A string in an input's shape is a symbolic dimension."""
    # jax2onnx 0.20 registers its constant folding for only the first model in a process.
    gather._CONST_HANDLERS_REGISTERED = False
    # An unsupported operation can raise any exception.
    with (
        wrap_errors(f"{name} cannot be exported to ONNX", Exception, hint=_CONVERSION_ADVICE),
        use_reference_implementations(),
        jax.numpy_rank_promotion("allow"),
    ):
        specs = list(inputs.values())
        names = {"input_names": list(inputs), "output_names": output_names}
        exported = jax2onnx.to_onnx(function, specs, model_name=GRAPH_NAME, opset=opset, **names)
        return onnx_graphs.simplify_model(exported)
