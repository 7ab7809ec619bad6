"""The common interface of the classifiers that `--model` can name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.typing import ArrayLike
from scipy.special import softmax

from gcart_jax.compare.adapters.preprocessing import PreprocessingConfig
from gcart_jax.datasets.bit_depth import BitDepth
from gcart_jax.datasets.class_mapping import pool_outputs
from gcart_jax.datasets.class_names import OutputNames
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import ConfigError, ModelError
from gcart_jax.inference.classifier import Model

if TYPE_CHECKING:
    from onnx import ModelProto

    from gcart_jax.compare.adapters.onnx_models import OnnxModel

CLASSIFIERS_ONLY_MESSAGE = "compare scores only classifiers"


@dataclass(frozen=True, eq=False)
class ExternalModel:
    """A run, an ONNX file, a PyTorch model or a registered function, with its preprocessing."""

    name: str
    preprocessing: PreprocessingConfig
    forward: Callable[[np.ndarray], Any]
    """Maps preprocessed images to one row of scores per image. It may be a user's function."""
    classes: list[OutputNames] | None = None
    """The names of each output, if they are known."""
    differentiable_forward: Callable[[jax.Array], Any] | None = None
    """`forward` as a differentiable JAX function, if the model provides gradients."""
    to_onnx: Callable[[PreprocessingConfig], "ModelProto"] | None = None
    pools_outputs: bool = False
    """Whether outputs that have the same name are pooled into one class."""
    run_model: Model | None = None
    """The loaded model, if this is a run."""
    score_type: str | None = None
    """`logits` or `probabilities`, or None if it is unknown."""
    onnx: "OnnxModel | None" = None
    """The loaded model, if this is an ONNX file."""
    bit_depth: BitDepth | None = None
    """The range of the 16-bit images that it trained on, if it is a run or a run's export."""
    load_training_images: Callable[[], TrainingImages] = lambda: TrainingImages(is_complete=False)
    compute_digest: Callable[[], str] = field(kw_only=True)
    """Returns a digest of its weights and config, or of a plug-in's source."""

    def compute_scores(self, images: ArrayLike) -> np.ndarray:
        """Preprocess `images` and run the model.

        Args:
            images: Float32 NHWC images in [0, 1].

        Returns:
            Float32 scores of shape (image, output).

        Raises:
            ModelError: If the scores have another shape or are not finite, or the number of class
                names differs from the number of outputs.
        """
        images = np.asarray(images)
        output = self.forward(np.ascontiguousarray(self.preprocessing(images)))
        if isinstance(output, list):
            output = np.array(output)
        shape: tuple[int, ...] = tuple(getattr(output, "shape", ()))
        if len(shape) != 2 or shape[0] != len(images) or shape[1] < 2:
            actual = f"shape {shape}" if shape else f"a {type(output).__name__}"
            raise ModelError(
                f"{CLASSIFIERS_ONLY_MESSAGE}: {self.name} must return a row of two or more scores "
                f"for each of {len(images)} images, got {actual}."
            )
        if self.classes and len(self.classes) != shape[1]:
            raise ModelError(
                f"{self.name} has {shape[1]:,} outputs, but {len(self.classes):,} class names. "
                "List one name per output with --classes FILE."
            )
        scores = np.asarray(output, np.float32)
        if not np.isfinite(scores).all():
            raise ModelError(f"{self.name} returned NaN or infinite scores.")
        return scores

    @cached_property
    def _pooling(self) -> tuple[list[OutputNames] | None, np.ndarray | None]:
        if not (self.pools_outputs and self.classes):
            return self.classes, None
        classes, matrix = pool_outputs(self.classes)
        return classes, matrix if len(classes) < len(matrix) else None

    @property
    def pooled_classes(self) -> list[OutputNames] | None:
        """The names of each column of `compute_class_scores`, if they are known."""
        return self._pooling[0]

    @property
    def pooling_matrix(self) -> np.ndarray | None:
        """The (output, class) matrix that pools the outputs, or None if each is its own class."""
        return self._pooling[1]

    @cached_property
    def sums_outputs(self) -> bool:
        """Whether some class has several outputs, so that `score_type` changes the result."""
        matrix = self.pooling_matrix
        return matrix is not None and bool((matrix.sum(0) > 1).any())

    def compute_class_scores(self, images: ArrayLike) -> np.ndarray:
        """Return scores of shape (image, class). Pooled outputs sum their probabilities."""
        scores = self.compute_scores(images)
        if self.sums_outputs and self.score_type == "logits":
            scores = softmax(scores, axis=1)
        return scores if self.pooling_matrix is None else scores @ self.pooling_matrix

    def require_normalization(self, prefix: str = "") -> None:
        """Raise `ConfigError` if the mean or std is unknown. `prefix` precedes the flags' names."""
        if not self.preprocessing.has_normalization:
            raise ConfigError(
                f"{self.name} does not specify its input normalization. Pass --{prefix}mean and "
                f"--{prefix}std: 0 and 1 if it takes values in [0, 1]."
            )
