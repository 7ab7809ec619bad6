"""A trained front-end, applied to arrays."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, cast

import jax
import numpy as np
from jax.typing import ArrayLike

from gcart_jax.arrays import (
    Images,
    Mask,
    Variables,
    apply_to_images,
    check_range,
    digest_pytree,
    validate_images,
)
from gcart_jax.config.enhancer import EnhancerConfig
from gcart_jax.config.frontends import FRONTENDS, FrontendConfig
from gcart_jax.config.methods import DEFAULT_ENHANCER
from gcart_jax.datasets.bit_depth import BitDepth, scale_to_full_range
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.enhancement.black_bars import compute_picture_masks
from gcart_jax.enhancement.postprocess import Postprocess
from gcart_jax.enhancement.tiling.runner import (
    FitStrategy,
    PhotoJob,
    apply_photo_curves,
    enhance_images,
    fit_independently,
)
from gcart_jax.enhancement.tiling.tiler import MaskedImage
from gcart_jax.errors import ConfigError, GcartError, ModelError, wrap_errors
from gcart_jax.frontends.base import Enhanced, Frontend
from gcart_jax.runs.frontend_weights import (
    FrontendWeights,
    extract_frontend_weights,
    load_frontend_weights,
    serialize_frontend_weights,
)

if TYPE_CHECKING:
    from gcart_jax.enhancement.datasets.crops import CropDataset
    from gcart_jax.enhancement.shared_correction import SharedCorrection
    from gcart_jax.runs.run import Run

# At their defaults, these keys are left out of a fingerprint, so that stored manifests stay valid.
_KEYS_ADDED_AFTER_MANIFESTS = {"gcart_photo": ("consistency", "limits", "shadows", "max_gain")}


@dataclass(frozen=True, eq=False)
class Enhancer:
    """A front-end with its weights."""

    config: FrontendConfig
    variables: Variables = field(repr=False)
    frontend: Frontend = field(init=False, repr=False)
    bit_depth: BitDepth | None = field(default=None, kw_only=True)
    """The range of the 16-bit images that it trained on."""
    load_training_images: Callable[[], TrainingImages] = field(
        default=TrainingImages, kw_only=True, repr=False
    )
    shared_correction: "SharedCorrection | None" = field(default=None, kw_only=True, repr=False)
    """If set, `enhance` applies this correction instead of each image's own."""

    def __post_init__(self) -> None:
        # Built eagerly, since Flax would register it as a submodule inside a user's module.
        object.__setattr__(self, "frontend", self.config.build())

    @classmethod
    def from_weights(cls, weights: FrontendWeights, **subclass_fields: Any) -> Self:
        return cls(
            weights.config,
            jax.device_put(weights.variables),
            bit_depth=weights.bit_depth,
            load_training_images=weights.load_training_images,
            **subclass_fields,
        )

    @property
    def fingerprint(self) -> str:
        """A digest of all that determines its output: settings, weights, plug-in and reference."""
        source_digest = FRONTENDS.get_digest(self.config.kind)
        settings = self.config.to_dict()
        for key in _KEYS_ADDED_AFTER_MANIFESTS.get(self.config.kind, ()):
            if settings[key] == getattr(type(self.config), key):
                del settings[key]
        identity = [
            settings,
            digest_pytree(self.variables),
            self.bit_depth,
            source_digest,
        ]
        if self.shared_correction:
            identity.append(self.shared_correction.digest)
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]

    def __call__(self, images: Images, mask: Mask | None = None) -> Enhanced:
        """Apply the front-end. This can be traced inside your own JAX code.

        Args:
            images: Float NHWC images in [0, 1].
            mask: True for the pixels that count towards each image's statistics.

        Returns:
            The enhanced images and the front-end's penalty.
        """
        return cast(Enhanced, self.frontend.apply(self.variables, images, mask))

    def enhance(
        self,
        images: ArrayLike,
        strength: float = 1.0,
        mask: np.ndarray | None = None,
        exposure: float = 0.0,
    ) -> np.ndarray:
        """Enhance images. Black bars and masked-out pixels are ignored and left unchanged.

        Args:
            images: RGB, HWC or NHWC: uint8, uint16, or floats in [0, 1].
            strength: The blend from the original, 0, to the enhanced image, 1.
            mask: True for the pixels to enhance.
            exposure: An adjustment in stops, applied after the enhancement.

        Returns:
            The images, in the same shape and dtype. Only integers are clipped.

        Raises:
            GcartError: If an argument has an invalid shape, dtype or range.
        """
        finish = Postprocess(strength, exposure)

        def enhance_batch(batch: np.ndarray) -> np.ndarray:
            masks = compute_picture_masks(scale_to_full_range(batch, self.bit_depth), mask)
            return self.enhance_validated_batch(batch, finish, masks)

        return apply_to_images(enhance_batch, images)

    def enhance_validated_batch(
        self,
        batch: np.ndarray,
        finish: Postprocess,
        masks: np.ndarray | None,
        fitting: FitStrategy = fit_independently,
    ) -> np.ndarray:
        """Run `enhance` on a validated NHWC batch, without detecting black bars."""
        scaled = scale_to_full_range(batch, self.bit_depth)
        shared = self.shared_correction
        fit_strategy = (lambda fit: shared.merge_noise(fitting(fit))) if shared else fitting
        enhanced = enhance_images(self.frontend, self.variables, scaled, masks, fit_strategy)
        finish.apply(batch, enhanced)
        if masks is not None:
            pixel_dtype = f"V{3 * batch.itemsize}"  # Copying whole pixels is ten times faster.
            original = np.ascontiguousarray(batch).view(pixel_dtype)
            np.copyto(enhanced.view(pixel_dtype)[..., 0], original[..., 0], where=~masks)
        return enhanced

    def with_settings(self, **settings: float | None) -> "Enhancer":
        """Return a copy with other values of its `frontend` config keys.

        Args:
            **settings: Values by key, such as `denoise`. None keeps the current value.

        Returns:
            The copy, or this enhancer if every value is None.

        Raises:
            ConfigError: If the method has no such key, or a value is out of range.
        """
        values: dict[str, Any] = {
            key: float(value) for key, value in settings.items() if value is not None
        }
        for key in values:
            if not hasattr(self.config, key):
                raise ConfigError(
                    f"{self.config.kind} has no {key} setting. {DEFAULT_ENHANCER} has one."
                )
        return replace(self, config=replace(self.config, **values)) if values else self

    def with_reference(self, reference: ArrayLike | str | os.PathLike[str] | None) -> "Enhancer":
        """Return a copy whose `enhance` gives every image the correction fitted to `reference`.

        Args:
            reference: An HWC RGB image, or the path of a photo.

        Returns:
            The copy, or this enhancer if `reference` is None.

        Raises:
            GcartError: If `reference` is invalid, or the method is not fitted to whole photos.
        """
        if reference is None:
            return self
        from gcart_jax.enhancement.shared_correction import SharedCorrection, check_shareable
        from gcart_jax.image_io.decode import read_photo

        check_shareable(self.frontend, self.config.kind)
        with wrap_errors("Invalid same_as photo", GcartError):
            mask = None
            if isinstance(reference, str | os.PathLike):
                photo = read_photo(Path(reference).expanduser())
                reference, mask = photo.to_srgb(), photo.mask
            pixels = scale_to_full_range(validate_images(reference, ranks=(3,)), self.bit_depth)
            check_range(pixels)
        masks = compute_picture_masks(pixels[None], mask)
        image = MaskedImage(pixels, None if masks is None else masks[0])
        shared = SharedCorrection.fit(self.frontend, self.variables, image)
        return replace(self, shared_correction=shared)

    def curves(self, image: np.ndarray) -> np.ndarray:
        """Return each channel's tone curve for an HWC image, as (3, 256) samples over [0, 1]."""
        return self.map_colors(np.tile(np.linspace(0, 1, 256), (3, 1)), image)

    def map_colors(
        self, colors: np.ndarray, image: np.ndarray, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Apply the curves that are fitted to an HWC image to (3, points) colors in [0, 1]."""
        if not self.frontend.has_curve:
            raise ModelError(f"{self.config.kind} has no global tone curve.")
        image = scale_to_full_range(image, self.bit_depth)
        masks = compute_picture_masks(image[None], mask)
        job = PhotoJob(self.frontend, self.variables, image, None if masks is None else masks[0])
        return apply_photo_curves(job, colors)

    def to_bytes(self) -> bytes:
        """Serialize as a safetensors file, which `open_enhancer` reads."""
        return serialize_frontend_weights(
            FrontendWeights(self.config, self.variables, self.bit_depth, self.load_training_images)
        )


@dataclass(frozen=True, eq=False)
class TrainedEnhancer(Enhancer):
    """One checkpoint of an enhancer's run."""

    run: "Run"
    step: int
    digest: str
    """The SHA-256 of the checkpoint's variables, which identifies a result's weights."""

    classes: ClassVar[list[str]] = []

    @classmethod
    def from_checkpoint(cls, run: "Run", step: int, variables: Variables) -> Self:
        weights = extract_frontend_weights(run, variables, open_training_photos)
        return cls.from_weights(weights, run=run, step=step, digest=digest_pytree(variables))

    @property
    def frontend_variables(self) -> Variables:
        return self.variables

    @property
    def enhancer(self) -> Enhancer:
        return self

    def predict(self, images: object) -> NoReturn:
        """Raise `ModelError`, since an enhancer has no classes."""
        raise ModelError(f"{self.run.path} holds an enhancer, which predicts no classes.")


def extract_enhancer(run: "Run", variables: Variables) -> Enhancer:
    """Return the front-end within the `variables` of one of the run's checkpoints."""
    return Enhancer.from_weights(extract_frontend_weights(run, variables, open_training_photos))


def open_enhancer(method: str | os.PathLike[str]) -> Enhancer:
    """Load an enhancer by name or path.

    Args:
        method: Built-in weights, a run, a safetensors file, or a method without parameters.

    Returns:
        The enhancer, with its variables on the default device.

    Raises:
        GcartError: If `method` is unknown or unreadable, or is a method that needs training.
    """
    return Enhancer.from_weights(load_frontend_weights(method, open_training_photos))


def open_training_photos(config: EnhancerConfig) -> "CropDataset":
    """Open an enhancer's training set. The import is deferred, since inference does not need it."""
    from gcart_jax.enhancement.datasets import training_set

    return training_set.open_training_photos(config)
