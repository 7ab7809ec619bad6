"""One correction for many photos, which is fitted to a reference photo."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from gcart_jax.arrays import Variables, digest_pytree
from gcart_jax.config.methods import DEFAULT_ENHANCER
from gcart_jax.enhancement.exposure_change import sample_lattice
from gcart_jax.enhancement.tiling.runner import create_tiler
from gcart_jax.enhancement.tiling.tiler import MaskedImage
from gcart_jax.errors import ConfigError
from gcart_jax.frontends.base import Frontend, GlobalCurve
from gcart_jax.frontends.clahe import CLAHE
from gcart_jax.frontends.gcart_photo import GCARTPhoto
from gcart_jax.frontends.guard import Guard
from gcart_jax.frontends.lantern import Lantern, replace_noise_statistics
from gcart_jax.frontends.local_correction import LocalCorrection
from gcart_jax.ops.cell_tables import LEVEL_COUNT


@dataclass(frozen=True, eq=False)
class SharedCorrection:
    """A reference photo's fitted parameters, made independent of a pixel's position."""

    frontend: Frontend
    params: Any
    digest: str
    """The SHA-256 of the reference's pixels and mask."""
    thumbnail: np.ndarray
    """Evenly spaced pixels of the reference, at full range."""

    @classmethod
    def fit(cls, frontend: Frontend, variables: Variables, reference: MaskedImage) -> Self:
        """Fit `frontend`, which must pass `check_shareable`, to the `reference` photo."""
        params = jax.device_get(create_tiler(frontend, variables).fit(reference))
        digest = digest_pytree(reference._asdict())
        thumbnail = sample_lattice(reference.pixels).copy()
        return cls(frontend, _average_grids(frontend, params), digest, thumbnail)

    def merge_noise(self, photo_params: Any) -> Any:
        """Return the reference's parameters, with the noise estimate in `photo_params`."""
        if isinstance(self.frontend, GCARTPhoto) and "noise" in self.params:
            return self.params | {"noise": photo_params["noise"]}
        if isinstance(self.frontend, Lantern):
            return replace_noise_statistics(*jax.device_put((self.params, photo_params)))
        return self.params


def check_shareable(frontend: Frontend, kind: str) -> None:
    """Raise `ConfigError` unless `frontend`, of this `kind`, is fitted to a whole photo."""
    is_fitted = (
        isinstance(frontend, GCARTPhoto | Guard | CLAHE)
        or (isinstance(frontend, GlobalCurve) and frontend.is_adaptive)
        or (isinstance(frontend, LocalCorrection) and frontend.pass_count > 0)
    )
    if not is_fitted:
        raise ConfigError(
            f"same_as needs a method that is fitted to a whole photo, such as {DEFAULT_ENHANCER}, "
            f"and {kind} has no such statistics."
        )


def _average_grids(frontend: Frontend, params: Any) -> Any:
    """Give every cell of a grid the grid's mean, since other photos have another layout.

    The shapes are kept, so that the compiled tile function is reused.
    """
    if isinstance(frontend, GCARTPhoto):
        return params | {"curves": np.exp(_fill_with_mean(np.log(params["curves"]), (2, 3)))}
    if isinstance(frontend, Guard):
        return params | {"light": _fill_with_mean(params["light"], (1, 2))}
    if isinstance(frontend, CLAHE):
        return _fill_with_mean(params.reshape(3, -1, LEVEL_COUNT), (1,)).reshape(params.shape)
    return params


def _fill_with_mean(array: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return np.full_like(array, array.mean(axes, keepdims=True))
