"""Muon (Jordan et al., 2024) for the backbone's hidden kernels, and Adam or SGD for the rest.

`optax.contrib.muon` cannot replace it: that transposes tall matrices, corrects the momentum's bias,
and has another state, so the results would change and stored runs would not resume.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax.tree_util import DictKey
from jaxtyping import Array

from gcart_jax.arrays import Variables
from gcart_jax.config.schema import TrainConfig
from gcart_jax.runtime.hardware import cpu_has_bfloat16, is_cpu_backend

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 3
_SGD_MOMENTUM = 0.85  # For the head and the biases.


def build_muon(
    config: TrainConfig, adam: optax.GradientTransformation
) -> optax.GradientTransformation:
    """Build the update direction of each parameter group.

    Args:
        config: The momentum, and each group's rate, which is applied relative to `learning_rate`.
        adam: The direction for the front-end, and for a group without an SGD rate.

    Returns:
        A transformation that partitions the parameters into kernels, head, biases and front-end.
    """

    def build_auxiliary(sgd_rate: float | None) -> optax.GradientTransformation:
        direction = optax.trace(_SGD_MOMENTUM, nesterov=True) if sgd_rate else adam
        return optax.chain(
            direction, optax.scale((sgd_rate or config.adam_rate) / config.learning_rate)
        )

    muon = optax.chain(
        optax.trace(config.momentum, nesterov=True),
        optax.stateless_with_tree_map(lambda update, _: _orthogonalize(update)),
    )
    transformations = {
        "kernels": muon,
        "head": build_auxiliary(config.head_rate),
        "biases": build_auxiliary(config.bias_rate),
        "frontend": build_auxiliary(None),
    }
    return optax.partition(transformations, partial(jax.tree.map_with_path, _get_group))


def build_decay_mask(params: Variables) -> Variables:
    """Return True for each parameter outside the front-end."""
    return jax.tree.map_with_path(lambda path, array: _get_group(path, array) != "frontend", params)


def build_norm_constraint() -> optax.GradientTransformation:
    """Add to each kernel's update the term that rescales the kernel's norm to √outputs."""

    def constrain_norm(path: Sequence[DictKey], update: Array, array: Array) -> Array:
        if _get_group(path, array) != "kernels":
            return update
        return update + array * (array.shape[-1] ** 0.5 / (jnp.linalg.norm(array) + 1e-12) - 1)

    return optax.stateless(partial(jax.tree.map_with_path, constrain_norm))


def _get_group(path: Sequence[DictKey], array: Array) -> str:
    names = [entry.key for entry in path]
    if names[0] != "backbone":
        return "frontend"
    if "head" in names:
        return "head"
    return "kernels" if array.ndim > 1 else "biases"


def _orthogonalize(update: Array) -> Array:
    """Move the larger singular values close to 1 by Newton-Schulz iteration."""
    dtype = jnp.bfloat16 if not is_cpu_backend() or cpu_has_bfloat16() else jnp.float32

    def multiply(left: Array, right: Array) -> Array:
        return jnp.matmul(
            left.astype(dtype), right.astype(dtype), preferred_element_type=jnp.float32
        )

    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = update.reshape(-1, update.shape[-1]).T
    matrix /= jnp.linalg.norm(matrix) + 1e-7
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = multiply(matrix, matrix.T)
        matrix = a * matrix + multiply(b * gram + c * multiply(gram, gram), matrix)
    return matrix.T.reshape(update.shape)
