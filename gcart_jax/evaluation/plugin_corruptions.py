"""The corruptions that users add with `register_suite`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from gcart_jax.arrays import Images
from gcart_jax.errors import ConfigError, wrap_errors
from gcart_jax.evaluation.camera_corruptions import derive_example_keys
from gcart_jax.evaluation.corruptions import Corruption, ExampleIndices


@dataclass(frozen=True)
class PluginCorruption(Corruption):
    """A user's `apply(key, images, strength)`, called on one image at a time with its own key."""

    def apply_severity(
        self, images: Images, indices: ExampleIndices, severity: Int[Array, ""]
    ) -> Images:
        """Compute every severity and select one, so that `apply` gets Python values as strengths.

        Raises:
            GcartError: If JAX cannot trace `apply`, or `apply` changes the shape of its images.
        """

        def corrupt_image(strength: Any, key: PRNGKeyArray, image: Array) -> Array:
            return jnp.asarray(self.apply(key, image[None], strength), jnp.float32)

        keys = derive_example_keys(indices)
        name = getattr(self.apply, "__name__", "function")
        with wrap_errors(f"The corruption {name} must be JAX code", jax.errors.JAXTypeError):
            outputs = jnp.stack(
                [
                    jax.vmap(partial(corrupt_image, strength))(keys, images)
                    for strength in self.strengths
                ]
            )
        expected_shape = (1, *images.shape[1:])
        if outputs.shape[2:] != expected_shape:
            raise ConfigError(
                f"The corruption {name} must return the shape of its input, {expected_shape}, "
                f"got {outputs.shape[2:]}."
            )
        return outputs[severity, :, 0].clip(0, 1)
