"""Loading `teacher.model` as a differentiable function of images."""

import jax
import numpy as np

from gcart_jax.arrays import Images, Logits
from gcart_jax.compare.adapters.loader import open_model
from gcart_jax.config.enhancer import ModelConfig
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.enhancement.training.task import Teacher
from gcart_jax.errors import ModelError

_PROBE_SIZE = (64, 64)


def load_teacher(config: ModelConfig) -> Teacher:
    """Load a distillation teacher.

    Args:
        config: The `teacher` section of an enhancer's config.

    Returns:
        The teacher, which resizes and normalizes its input.

    Raises:
        GcartError: If the model cannot be loaded, is not differentiable, states no normalization,
            or rejects its input size.
    """
    model = open_model(config)
    apply = model.differentiable_forward
    if apply is None:
        raise ModelError(
            f"{model.name} is not differentiable. teacher.model must be a run, or a timm or "
            "Transformers classifier."
        )
    model.require_normalization("teacher.")
    size = model.preprocessing.size
    model.compute_scores(
        np.zeros((1, *(size or _PROBE_SIZE), 3), np.float32)
    )  # It may reject the size.

    def compute_logits(images: Images) -> Logits:
        shape = (len(images), *(size or images.shape[1:3]), 3)
        return apply(model.preprocessing(jax.image.resize(images, shape, "linear")))

    training_images = model.load_training_images() if model.run_model else TrainingImages()
    return Teacher(compute_logits, model.compute_digest(), training_images)
