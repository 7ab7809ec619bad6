"""Train GC-ART together with an Equinox model, in an Equinox training loop."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import gcart_jax

# A placeholder for your data: dark images, labeled by which half is brighter.
labels = jnp.arange(64) % 2
images = 0.05 * jax.random.uniform(jax.random.key(0), (64, 8, 8, 3))
images += 0.05 * (jnp.arange(8).reshape(1, 8, 1, 1) // 4 == labels.reshape(-1, 1, 1, 1))

frontend = gcart_jax.frontend("gcart")  # It holds no weights: `init` and `apply` are pure.


class Classifier(eqx.Module):
    frontend_variables: dict
    head: eqx.nn.Linear

    def __init__(self, key: jax.Array) -> None:
        frontend_key, head_key = jax.random.split(key)
        self.frontend_variables = frontend.init(frontend_key, images)
        self.head = eqx.nn.Linear(8 * 8 * 3, 2, key=head_key)

    def __call__(self, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        # The front-end takes an NHWC batch, and an Equinox layer takes one example.
        enhanced = frontend.apply(self.frontend_variables, images)
        return jax.vmap(self.head)(enhanced.images.reshape(len(images), -1)), enhanced.penalty


def compute_loss(model: Classifier) -> jax.Array:
    logits, penalty = model(images)
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean() + penalty


@eqx.filter_jit
def train_step(model: Classifier, optimizer_state: optax.OptState) -> tuple:
    loss, gradients = eqx.filter_value_and_grad(compute_loss)(model)
    updates, optimizer_state = optimizer.update(gradients, optimizer_state)
    return eqx.apply_updates(model, updates), optimizer_state, loss


model = Classifier(jax.random.key(1))
optimizer = optax.adam(0.02)
optimizer_state = optimizer.init(eqx.filter(model, eqx.is_array))
for _ in range(60):
    model, optimizer_state, loss = train_step(model, optimizer_state)
print(f"Loss: {loss:.3f}")
