"""The jitted training step. Randomness depends only on the seed and the step."""

from dataclasses import dataclass

import flax.struct
import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Int, PRNGKeyArray

from gcart_jax.arrays import Variables, merge_variables
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.runtime.sharding import constrain_replicated, constrain_sharded
from gcart_jax.training.objective import Examples, LossAux, Objective
from gcart_jax.training.optimizer import Schedule, build_optimizer

_INIT_STREAM, _SHUFFLE_STREAM, _LOSS_STREAM = range(3)


class TrainState(flax.struct.PyTreeNode):
    """The complete state for an exact resume. The field names are keys in checkpoints."""

    step: Array
    variables: Variables
    optimiser: optax.OptState
    epoch_sums: dict[str, Array]
    """The loss and each metric, summed over this epoch's examples so far."""


@dataclass(frozen=True)
class Trainer:
    """The jitted functions for an objective and a schedule. All seeds share their compilations."""

    objective: Objective
    schedule: Schedule

    @property
    def optimiser(self) -> optax.GradientTransformation:
        return build_optimizer(self.schedule, self.objective.get_learning_rate_factor)

    def create_state(self, run_key: PRNGKeyArray, sample: Examples, start: Variables) -> TrainState:
        init_key = jax.random.fold_in(run_key, _INIT_STREAM)
        variables = self.objective.initialize_variables(init_key, sample, start)
        state = TrainState(
            step=jnp.zeros((), jnp.int32),
            variables=variables,
            optimiser=self.optimiser.init(self._select_trainable(variables)),
            epoch_sums={name: jnp.zeros(()) for name in ("loss", *self.objective.metric_names)},
        )
        return constrain_replicated(state)

    initialize_state = jit_with_options(static_argnums=0)(create_state)

    @jit_with_options(static_argnums=0)
    def shuffle(self, run_key: PRNGKeyArray, epoch: int | Array) -> Int[Array, " examples"]:
        key = _derive_key(run_key, _SHUFFLE_STREAM, epoch)
        return constrain_replicated(jax.random.permutation(key, self.schedule.example_count))

    @jit_with_options(static_argnames=("self", "size"), donate_argnames="state")
    def step(
        self,
        run_key: PRNGKeyArray,
        state: TrainState,
        examples: Examples,
        order: Int[Array, " examples"] | None,
        size: int,
    ) -> TrainState:
        """Train on the next `size` examples in `order`, or on the first `size` if it is None."""
        epoch, batch_index = divmod(state.step, self.schedule.steps_per_epoch)
        indices: slice | Array = slice(size)
        if order is not None:
            start = batch_index * self.schedule.full_batch_size
            indices = constrain_sharded(jax.lax.dynamic_slice_in_dim(order, start, size))
        batch = constrain_sharded(jax.tree.map(lambda array: array[indices], examples))
        batch = self.objective.transform_for_epoch(batch, epoch)
        key = _derive_key(run_key, _LOSS_STREAM, state.step)

        def compute_loss(params: Variables) -> tuple[Array, LossAux]:
            return self.objective.loss(
                key, merge_variables(state.variables, {"params": params}), batch
            )

        params = self._select_trainable(state.variables)
        (loss, aux), gradients = jax.value_and_grad(compute_loss, has_aux=True)(params)
        updates, optimizer_state = self.optimiser.update(gradients, state.optimiser, params)
        params = optax.apply_updates(params, updates)
        state = TrainState(
            step=state.step + 1,
            variables=merge_variables(state.variables, {**aux.mutated_variables, "params": params}),
            optimiser=optimizer_state,
            epoch_sums={
                name: jnp.where(batch_index == 0, 0, state.epoch_sums[name]) + mean * size
                for name, mean in {"loss": loss, **aux.metrics}.items()
            },
        )
        return constrain_replicated(state)

    def _select_trainable(self, variables: Variables) -> Variables:
        leaves = flatten_dict(variables["params"]).items()
        return unflatten_dict(
            {path: leaf for path, leaf in leaves if self.objective.is_trainable(path)}
        )


def _derive_key(run_key: PRNGKeyArray, stream: int, counter: int | Array) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(run_key, stream), counter)
