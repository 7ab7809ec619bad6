"""Scoring a user's prediction function, or a loaded model, on arrays or on a data source."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gcart_jax.arrays import Images, Variables
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.class_mapping import match_classes
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.datasets.from_arrays import build_split_from_arrays
from gcart_jax.datasets.resizing import resize_split
from gcart_jax.datasets.split import Split
from gcart_jax.errors import ConfigError, ModelError, wrap_errors
from gcart_jax.evaluation.accuracy import compute_accuracies, compute_mean_accuracy, plan_batches
from gcart_jax.evaluation.host_predictor import HostPredictor
from gcart_jax.evaluation.predictors import JaxPredictor, Predictor
from gcart_jax.evaluation.replay import score_split
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.inference.classifier import Model
from gcart_jax.runtime.threads import check_not_forked


def score_function(
    predict: Model | Callable[[Any], Any],
    data: Any,
    suite: str,
    size: tuple[int, int] | None,
    batch_size: int | None,
    classes: Sequence[str] | None,
) -> dict[str, Any]:
    """Compute a model's or a function's accuracy under a corruption suite.

    Args:
        predict: A loaded classifier, one of its methods, or a function from images to scores.
        data: A data source, or (NHWC images, labels).
        suite: The suite's name.
        size: The height and width to which a source's images are resized.
        batch_size: The maximum number of images in one forward pass, or None for a default.
        classes: The name of each output, if those are not the source's classes in order.

    Returns:
        The entries `suite`, `count`, `repeats`, `classes`, `clean`, `corruptions` and `mean`.

    Raises:
        GcartError: If an argument or the data is invalid, or the output has the wrong shape.
    """
    check_not_forked()
    corruptions = get_suite(suite)
    is_source = isinstance(data, str | os.PathLike)
    if not is_source and (size is not None or classes is not None):
        raise ConfigError("size and classes apply to a data source, not to arrays.")
    if size is not None and np.shape(size) != (2,):
        raise ConfigError(f"size must be (height, width), got {size!r}.")
    # A model's bound method is scored as the model, with its classes and its training images.
    model = getattr(predict, "__self__", predict)
    if isinstance(model, Model):
        return _score_model(model, data, suite, size, batch_size, classes)
    if not callable(predict):
        raise ConfigError(
            f"predict must be a function or a loaded classifier, got {predict!r:.80}."
        )
    if is_source:
        split = load_evaluation_split(DataConfig(os.fspath(data), size=size and (size[0], size[1])))
        if classes is not None:
            split = split.align_to_model(list(map(str, classes)), split.image_size)
    else:
        split = _build_array_split(data)
    function = _CheckedFunction(predict, len(split.classes))
    batch_shape = (plan_batches(split, batch_size, severity_count=1)[1], *split.image_size, 3)
    # A jitted function may hold a primitive with no batching rule, such as an exported model.
    predictor: Predictor = (
        JaxPredictor(function, {}, supports_vmap=False)
        if function.can_inline(batch_shape)
        else HostPredictor(function.predict)
    )
    class_outputs = None
    if is_source:
        output_count = function.predict(jnp.zeros(batch_shape)).shape[1]
        if classes is None:
            remedy = "name the outputs with classes=[...]"
            class_outputs = match_classes(split.classes, None, output_count, remedy)
        else:
            _check_class_count(len(classes), output_count)
    clean, cells = compute_accuracies(
        predictor, split, corruptions, batch_size, class_outputs=class_outputs
    )
    scores = {"clean": clean, "corruptions": cells, "mean": compute_mean_accuracy(cells)}
    return {
        "suite": suite,
        "count": len(split),
        "repeats": None,
        "classes": list(split.classes),
        **scores,
    }


@dataclass(frozen=True)
class _CheckedFunction:
    """A user's function of images, whose output must hold a score for each image and class."""

    function: Callable[[Images], Any]
    class_count: int

    def can_inline(self, batch_shape: tuple[int, ...]) -> bool:
        """Return whether the function is jitted, and may be traced into another jitted function."""
        if not isinstance(self.function, jax.stages.Wrapped):
            return False
        try:
            jax.eval_shape(self.predict, jnp.zeros(batch_shape))
        except ValueError:  # JAX allows `compiler_options` only on the outermost jit.
            return False
        return True

    def __call__(self, variables: Variables, images: Images) -> jax.Array:
        return self.predict(images)

    def predict(self, images: Images) -> Any:
        output = self.function(images)
        shape: tuple[int, ...] = getattr(output, "shape", ())
        if len(shape) != 2 or shape[0] != len(images) or shape[1] < self.class_count:
            actual = (
                f"shape {tuple(shape)}"
                if hasattr(output, "shape")
                else f"a {type(output).__name__}"
            )
            raise ModelError(
                f"The prediction function must return one array, of {len(images)} rows and a score "
                f"for each of {self.class_count} classes or more, got {actual}."
            )
        # The copy is needed because the function may reuse its output buffer.
        return output if isinstance(output, jax.Array) else np.asarray(output).copy()


def _score_model(
    model: Model,
    data: Any,
    suite: str,
    size: tuple[int, int] | None,
    batch_size: int | None,
    classes: Sequence[str] | None,
) -> dict[str, Any]:
    names = model.classes if classes is None else list(map(str, classes))
    _check_class_count(len(names), len(model.classes))
    if isinstance(data, str | os.PathLike):
        stored = model.run.config.data
        config = DataConfig(os.fspath(data), size=size or stored.size, crop=stored.crop)
        split = load_evaluation_split(config).align_to_model(names, model.run.data.image_size)
    else:
        split = resize_split(_build_array_split(data, names), model.resize_images)
    scores = score_split(model, split, suite, batch_size)
    return {
        "suite": suite,
        "classes": names,
        **scores,
        "mean": compute_mean_accuracy(scores["corruptions"]),
    }


def _check_class_count(class_count: int, output_count: int) -> None:
    if class_count != output_count:
        raise ConfigError(
            f"The function has {output_count} outputs, but classes has {class_count} names."
        )


def _build_array_split(data: Any, classes: Sequence[str] | None = None) -> Split:
    with wrap_errors("data must be a source, or (NHWC images, labels)", ValueError, TypeError):
        images, labels, *names = data
        split = build_split_from_arrays(images, labels, *names or [classes])
    return split.align_to_model(classes or split.classes, split.image_size)
