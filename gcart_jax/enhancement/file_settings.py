"""The settings of `gcart enhance` that determine the content of an output file."""

from dataclasses import dataclass

from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.enhancement.postprocess import Postprocess
from gcart_jax.image_io.quality import check_quality


@dataclass(frozen=True)
class FileSettings:
    """A `quality` out of range raises `ConfigError`."""

    enhancer: Enhancer
    postprocess: Postprocess
    compare: bool = False
    """Whether each input and its result are written side by side."""
    quality: int | None = None
    """The lossy encoders' quality from 1 to 100, or None for each one's default."""

    def __post_init__(self) -> None:
        check_quality(self.quality)

    @property
    def manifest_key(self) -> str:
        """Text that identifies the settings. Stored manifests depend on its exact form."""
        values = (
            self.enhancer.fingerprint,
            float(self.postprocess.strength),
            float(self.postprocess.exposure),
            self.compare,
        )
        return repr(values) if self.quality is None else f"{values} at quality {self.quality}"
