"""Train GC-ART together with a Flax model of your own."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import gcart_jax

# Placeholders for your model and your data: dark images, labeled by which half is brighter.
your_model = nn.Sequential([lambda images: images.reshape(len(images), -1), nn.Dense(2)])
labels = jnp.arange(64) % 2
images = 0.05 * jax.random.uniform(jax.random.key(0), (64, 8, 8, 3))
images += 0.05 * (jnp.arange(8).reshape(1, 8, 1, 1) // 4 == labels.reshape(-1, 1, 1, 1))

model = gcart_jax.Guarded(gcart_jax.frontend("gcart"), your_model)
variables = model.init(jax.random.key(1), images)


def compute_loss(variables: dict) -> jax.Array:
    logits, enhanced = model.apply(variables, images)
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean() + enhanced.penalty


@jax.jit
def train_step(variables: dict, optimizer_state: optax.OptState) -> tuple:
    loss, gradients = jax.value_and_grad(compute_loss)(variables)
    updates, optimizer_state = optimizer.update(gradients, optimizer_state)
    return optax.apply_updates(variables, updates), optimizer_state, loss


optimizer = optax.adam(0.02)
optimizer_state = optimizer.init(variables)
for _ in range(60):
    variables, optimizer_state, loss = train_step(variables, optimizer_state)
print(f"Loss: {loss:.3f}")
