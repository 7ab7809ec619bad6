"""The similarity that GC-ART+'s consistency loss maximizes."""

import jax
from jaxtyping import Array, Float

from gcart_jax.arrays import Images, to_planes


def compute_correlation(images: Images, targets: Images) -> Float[Array, ""]:
    """Return the mean per-channel correlation. Unlike a distance, it cannot reward low contrast."""

    def standardize(batch: Images) -> Array:
        centered = to_planes(batch) - to_planes(batch).mean(-1, keepdims=True)
        return centered * jax.lax.rsqrt((centered * centered).mean(-1, keepdims=True) + 1e-5)

    return (standardize(images) * standardize(targets)).mean()
