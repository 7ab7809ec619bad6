"""Verification of an exported model in ONNX Runtime against the original, on generated images."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
import onnx
from jax.typing import ArrayLike

from gcart_jax.compare.adapters.model import ExternalModel
from gcart_jax.compare.adapters.onnx_models import OnnxModel, create_session
from gcart_jax.errors import wrap_errors
from gcart_jax.export.onnx_graphs import strip_stack_traces

_TOLERANCE = 1e-3  # Relative to the largest output magnitude, or to 1 if that is smaller.
_LOW_PRECISION_TOLERANCE_FACTOR = 20


class VerifiedModel(NamedTuple):
    """A serialized ONNX model whose outputs match the original's."""

    content: bytes
    max_difference: float
    """The largest absolute difference between its outputs and the original's."""


def verify_model(
    name: str,
    exported: onnx.ModelProto,
    reference: Callable[..., ArrayLike],
    shapes: Sequence[Sequence[int]],
    dtype: str,
) -> VerifiedModel:
    """Serialize a model with one output, and compare that output with `reference(images)`.

    Args:
        name: The model's name in an error message.
        exported: The model, whose input is `images`.
        reference: The original function.
        shapes: The (batch, height, width) of each batch to compare on.
        dtype: The dtype of `images`.

    Returns:
        The serialized model and the largest difference.

    Raises:
        GcartError: If ONNX Runtime fails, or a difference exceeds the tolerance.
    """
    with wrap_errors(f"{name} failed verification in ONNX Runtime", Exception):
        content = _serialize_model(exported)
        session = create_session(content)
        differences = [
            _measure_difference(session.run(None, {"images": images})[0], reference(images))
            for images in _generate_images(shapes, dtype)
        ]
    return VerifiedModel(content, max(differences))


def verify_joined_model(
    name: str,
    joined: onnx.ModelProto,
    frontend_content: bytes,
    model: ExternalModel,
    shapes: Sequence[Sequence[int]],
    dtype: str,
) -> VerifiedModel:
    """Serialize `joined`, and compare each output with that of `model` on the front-end's output.

    Both get identical inputs, so that a detector's thresholds select the same boxes.
    `frontend_content` is the serialized front-end. The other arguments are as in `verify_model`.
    """
    differences = [0.0]
    onnx_model = model.onnx
    # ONNX Runtime may optimize away the rounding between the two parts.
    is_float32 = onnx_model is None or onnx_model.dtype is np.float32
    tolerance = _TOLERANCE if is_float32 else _LOW_PRECISION_TOLERANCE_FACTOR * _TOLERANCE
    with wrap_errors(f"{name} failed verification in ONNX Runtime", Exception):
        content = _serialize_model(joined)
        joined_session = create_session(content)
        frontend_session = create_session(frontend_content)
        for images in _generate_images(shapes, dtype):
            (model_input,) = frontend_session.run(None, {"images": images})
            if onnx_model is None:
                feeds = {}
                expected = [model.forward(model_input)]
            else:
                feeds = _build_auxiliary_feeds(onnx_model, model_input.shape)
                expected = onnx_model.session.run(
                    None, feeds | {onnx_model.input_name: model_input}
                )
            actual = joined_session.run(None, feeds | {"images": images})
            pairs = zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True)
            differences += [_measure_difference(*pair, tolerance=tolerance) for pair in pairs]
    return VerifiedModel(content, max(differences))


def _build_auxiliary_feeds(model: OnnxModel, image_shape: Sequence[int]) -> dict[str, np.ndarray]:
    """Return ones for each input besides the images, such as a detector's mask or image sizes."""
    inputs = {value.name: value for value in model.session.get_inputs()}
    axis_sizes = dict(zip(inputs.pop(model.input_name).shape, image_shape, strict=True))
    feeds = {}
    for name, value in inputs.items():
        shape = [
            axis if isinstance(axis, int) else axis_sizes.get(axis or "", 1) for axis in value.shape
        ]
        element_type = getattr(onnx.TensorProto, value.type[len("tensor(") : -1].upper())
        feeds[name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(element_type))
    return feeds


def _serialize_model(model: onnx.ModelProto) -> bytes:
    strip_stack_traces(model)
    return bytes(model.SerializeToString())


def _generate_images(shapes: Sequence[Sequence[int]], dtype: str) -> Iterator[np.ndarray]:
    """Yield a batch of each (batch, height, width), with 8-bit levels. Image 2 has black bars."""
    rng = np.random.default_rng(0)
    for shape in shapes:
        white_levels = np.resize([40, 255, 120], shape[0]).reshape(-1, 1, 1, 1)
        levels = np.round(rng.beta(2, 4, (*shape, 3)) * white_levels)
        bar_height = shape[1] // 8
        levels[2:3, :bar_height] = 0
        levels[2:3, shape[1] - bar_height :] = 0
        yield (levels if dtype == "uint8" else levels / 255).astype(dtype)


def _measure_difference(
    actual: ArrayLike, expected: ArrayLike, *, tolerance: float = _TOLERANCE
) -> float:
    """Return the largest absolute difference. Raise `ValueError` if it exceeds the tolerance."""
    actual = np.asarray(actual)
    expected = np.asarray(expected)
    if actual.shape != expected.shape:
        raise ValueError(f"its output has shape {actual.shape}, expected {expected.shape}")
    if np.array_equal(actual, expected, equal_nan=expected.dtype.kind == "f"):
        return 0.0
    difference = float(abs(actual - expected.astype(float)).max())
    limit = 1 if expected.dtype == np.uint8 else tolerance * max(1, float(abs(expected).max()))
    if not difference <= limit:  # A NaN difference fails too.
        raise ValueError(f"its output differs from the original's by {difference:.2g}")
    return difference
