"""The camera suite: exposure, color and tone errors, each quantized to 8 bits as in a photo file.

Each maps images in [0, 1] to images in [0, 1]. Changes of lighting are applied to linear light.
The suite shares no model of light or noise with the training simulators, so that a change to
those cannot change a score.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import PRNGKeyArray, Shaped

from gcart_jax.arrays import Images
from gcart_jax.evaluation.corruptions import (
    PAPER_SUITE,
    Corruption,
    ExampleIndices,
    adjust_contrast,
)
from gcart_jax.ops.srgb import linear_to_srgb, quantize_to_8_bits, srgb_to_linear


def derive_example_keys(indices: ExampleIndices) -> Shaped[PRNGKeyArray, " batch"]:
    """Return one key for each image, which depends only on its index."""
    return jax.vmap(partial(jax.random.fold_in, jax.random.key(0)))(indices)


def underexpose_images(indices: ExampleIndices, images: Images, stops: ArrayLike) -> Images:
    """Lower the exposure by `stops`, and add shot noise and read noise."""
    light = srgb_to_linear(images) / jnp.exp2(stops)
    keys = derive_example_keys(indices)
    noise = jax.vmap(lambda key: jax.random.normal(key, images.shape[1:]))(keys)
    return _encode_light(light + noise * jnp.sqrt(2e-4 * light + 1e-7))


def overexpose_images(images: Images, stops: ArrayLike) -> Images:
    """Raise the exposure by `stops`."""
    return _encode_light(srgb_to_linear(images) * jnp.exp2(stops))


def adjust_gamma(indices: ExampleIndices, images: Images, gamma: ArrayLike) -> Images:
    """Raise images of even index to the power `gamma`, and those of odd index to 1 / `gamma`."""
    exponents = jnp.where(indices % 2 == 1, 1 / gamma, gamma)
    return quantize_to_8_bits(images ** exponents.reshape(-1, 1, 1, 1))


def add_color_cast(indices: ExampleIndices, images: Images, factor: ArrayLike) -> Images:
    """Scale RGB by (1, `factor`, `factor`²) at even indices, and in reverse order at odd ones."""
    is_odd = indices % 2 == 1
    exponents = jnp.where(is_odd[:, None], jnp.array([[2, 1, 0]]), jnp.array([[0, 1, 2]]))
    return _encode_light(srgb_to_linear(images) * jnp.power(factor, exponents)[:, None, None])


def add_light_gradient(indices: ExampleIndices, images: Images, stops: ArrayLike) -> Images:
    """Lower the exposure by 0 to `stops` from corner to corner, along a random direction."""
    keys = derive_example_keys(indices)
    angle = 2 * jnp.pi * jax.vmap(jax.random.uniform)(keys).reshape(-1, 1, 1)
    rows, columns = jnp.indices(images.shape[1:3])[:, None]
    ramp = rows * jnp.sin(angle) + columns * jnp.cos(angle)
    ramp -= ramp.min((1, 2), keepdims=True)
    ramp /= jnp.maximum(ramp.max((1, 2), keepdims=True), 1e-6)
    return _encode_light(srgb_to_linear(images) * jnp.exp2(stops * -ramp)[..., None])


def reduce_contrast(images: Images, factor: ArrayLike) -> Images:
    """Apply the paper's contrast corruption, and quantize the result."""
    return quantize_to_8_bits(adjust_contrast(images, factor))


def _encode_light(light: Images) -> Images:
    return quantize_to_8_bits(linear_to_srgb(light))


CAMERA_SUITE = {
    "underexposure": Corruption(underexpose_images, (2.0, 3.0, 4.0, 5.0, 6.0), takes_indices=True),
    "overexposure": Corruption(overexpose_images, (0.5, 1.0, 1.5, 2.0, 2.5)),
    "gamma": Corruption(adjust_gamma, (1.4, 1.8, 2.2, 2.6, 3.0), takes_indices=True),
    "colour_cast": Corruption(add_color_cast, (0.8, 0.65, 0.5, 0.4, 0.3), takes_indices=True),
    "uneven_light": Corruption(add_light_gradient, (2.0, 3.0, 4.0, 5.0, 6.0), takes_indices=True),
    "low_contrast": Corruption(reduce_contrast, PAPER_SUITE["contrast"].strengths),
}
