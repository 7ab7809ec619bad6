"""Train GC-ART together with a Flax NNX model, in an NNX training loop."""

import jax
import jax.numpy as jnp
import optax
from flax import nnx

import gcart_jax

# A placeholder for your data: dark images, labeled by which half is brighter.
labels = jnp.arange(64) % 2
images = 0.05 * jax.random.uniform(jax.random.key(0), (64, 8, 8, 3))
images += 0.05 * (jnp.arange(8).reshape(1, 8, 1, 1) // 4 == labels.reshape(-1, 1, 1, 1))


class Classifier(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        # The bridge turns the Linen front-end's parameters into nnx.Params.
        self.frontend = nnx.bridge.ToNNX(gcart_jax.frontend("gcart"), rngs=rngs).lazy_init(images)
        self.head = nnx.Linear(8 * 8 * 3, 2, rngs=rngs)

    def __call__(self, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        enhanced = self.frontend(images)
        return self.head(enhanced.images.reshape(len(images), -1)), enhanced.penalty


def compute_loss(model: Classifier) -> jax.Array:
    logits, penalty = model(images)
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean() + penalty


@nnx.jit
def train_step(model: Classifier, optimizer: nnx.Optimizer) -> jax.Array:
    loss, gradients = nnx.value_and_grad(compute_loss)(model)
    optimizer.update(model, gradients)
    return loss


model = Classifier(nnx.Rngs(1))
optimizer = nnx.Optimizer(model, optax.adam(0.02), wrt=nnx.Param)
for _ in range(60):
    loss = train_step(model, optimizer)
print(f"Loss: {loss:.3f}")
