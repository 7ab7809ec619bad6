"""The interface between the training loop and a task: initial variables and a loss."""

from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

from jaxtyping import Array, Float, PRNGKeyArray

from gcart_jax.arrays import Variables

Examples = Any
"""A pytree of arrays whose first axis indexes examples: a training set, or a batch of it."""
ParamPath = tuple[Hashable, ...]
"""The keys of one array in the nested `params` collection."""


class LossAux(NamedTuple):
    """The auxiliary output of `Objective.loss`."""

    mutated_variables: Variables
    """The collections that the forward pass mutated, such as `batch_stats`."""
    metrics: dict[str, Float[Array, ""]]
    """Means over the batch, one for each of the objective's `metric_names`."""


class Objective:
    """A model and its loss. A subclass is a frozen dataclass, as it is a static `jit` argument."""

    metric_names: ClassVar[tuple[str, ...]]

    def initialize_variables(
        self, key: PRNGKeyArray, batch: Examples, pretrained: Variables
    ) -> Variables:
        """Return all variables: those in `pretrained`, and random ones for the rest."""
        raise NotImplementedError

    def transform_for_epoch(self, batch: Examples, epoch: Array) -> Examples:
        """Apply the deterministic transformations that depend on `epoch`."""
        return batch

    def loss(
        self, key: PRNGKeyArray, variables: Variables, batch: Examples
    ) -> tuple[Float[Array, ""], LossAux]:
        """Return the mean loss of `batch`, and the auxiliary output. `key` seeds augmentation."""
        raise NotImplementedError

    def is_trainable(self, path: ParamPath) -> bool:
        """Return False for a frozen parameter, which gets no gradient and no optimizer state."""
        return True

    def get_learning_rate_factor(self, path: ParamPath, epoch: Array) -> Array | float:
        """Return the multiplier of the scheduled learning rate for the parameter at `path`."""
        return 1.0
