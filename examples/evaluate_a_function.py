"""Evaluate a prediction function on the camera suite, with and without a fixed front-end."""

import jax
import jax.numpy as jnp
import numpy as np

import gcart_jax

# Placeholders for your data and your model, which separates stripes from a ramp by the gradient.
labels = np.arange(40) % 2
rows = np.stack([np.linspace(0.3, 0.7, 16), np.resize([0.3, 0.7], 16)])[labels]
images = np.broadcast_to(rows[:, :, None, None], (40, 16, 16, 3))


def predict(batch: jax.Array) -> jax.Array:
    gradient = jnp.abs(jnp.diff(batch, axis=1)).mean((1, 2, 3))
    return jnp.stack([0.2 - gradient, gradient - 0.2], axis=-1)


auto_levels = gcart_jax.load_enhancer("auto_levels")
baseline_result = gcart_jax.evaluate(predict, (images, labels), suite="camera")
guarded_result = gcart_jax.evaluate(
    lambda batch: predict(auto_levels(batch).images), (images, labels)
)
print(
    f"Mean accuracy: {baseline_result['mean']:.1f} alone, "
    f"and {guarded_result['mean']:.1f} with auto_levels"
)
