"""A model's input preprocessing, and the flags that override it."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import jax
import numpy as np

from gcart_jax.config.requests import ModelSpec
from gcart_jax.errors import ConfigError

IDENTITY_NORMALIZATION: dict[str, Any] = {"mean": (0.0,) * 3, "std": (1.0,) * 3}
_Array = TypeVar("_Array", np.ndarray, jax.Array)


@dataclass(frozen=True)
class PreprocessingConfig:
    """How RGB images in [0, 1] become a model's input. A field is None if it is unspecified.

    The field names are keys of a comparison's JSON result.
    """

    size: tuple[int, int] | None = None
    crop: float | None = None
    layout: str = "nhwc"
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    is_bgr: bool = False
    is_fixed: bool = False
    """Whether the normalization is inside the model, as for a run or a uint8 input."""
    resize: str | None = None
    """`crop`, `squash`, or the name of the library whose resizing applies."""
    resize_settings: str | None = None
    """That library's preprocessing config, as JSON."""

    @property
    def has_normalization(self) -> bool:
        return self.mean is not None and self.std is not None

    def apply_flags(self, flags: ModelSpec) -> "PreprocessingConfig":
        """Return a copy in which each flag that is set overrides the model's value.

        Raises:
            ConfigError: If a flag cannot apply, or the mean and std are not for values in [0, 1].
        """
        names = ("size", "crop", "layout", "mean", "std")
        values = {name: getattr(flags, name) for name in names}
        overrides = {name: value for name, value in values.items() if value is not None}
        result = replace(self, is_bgr=self.is_bgr or flags.bgr, **overrides)
        if flags.resize or flags.crop:
            resize = flags.resize or ("squash" if self.resize == "squash" else "crop")
            result = replace(result, resize=resize, resize_settings=None)
            if result.size is None:
                raise ConfigError(
                    f"{flags.model} specifies no input size, so --crop and --resize require --size."
                )
        if self.is_fixed and (result.mean, result.std) != (self.mean, self.std):
            raise ConfigError(
                f"{flags.model} normalizes its own input, so remove --mean and --std."
            )
        mean = np.array(result.mean or [0])
        std = np.array(result.std or [1])
        if not ((mean >= 0) & (mean <= 1) & (std > 0) & (std <= 1)).all():
            raise ConfigError(
                f"--mean and --std apply to values in [0, 1] and must be in that range, got "
                f"{mean.tolist()} and {std.tolist()}. For a model that takes values up to 255, "
                "divide both by 255."
            )
        return result

    def __call__(self, images: _Array) -> _Array:
        """Normalize NumPy or JAX images. `mean` and `std` are in the model's channel order."""
        images = images[..., ::-1] if self.is_bgr else images
        mean = np.array(self.mean or (0, 0, 0), np.float32)
        std = np.array(self.std or (1, 1, 1), np.float32)
        images = (images - mean.reshape(1, 1, 1, 3)) / std.reshape(1, 1, 1, 3)
        return images.transpose(0, 3, 1, 2) if self.layout == "nchw" else images
