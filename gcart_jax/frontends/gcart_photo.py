"""GC-ART for photos: a network predicts spatially varying curves from a thumbnail."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from gcart_jax.arrays import Features, Images, Planes, ValidMask
from gcart_jax.frontends import photo_lift, photo_limits, pyramid_denoiser
from gcart_jax.frontends.base import CurveParams, Enhanced
from gcart_jax.frontends.exposure_evidence import (
    compute_exposure_evidence,
    compute_non_graphic_weight,
)
from gcart_jax.frontends.noise_estimation import estimate_noise, get_noise_sample_indices
from gcart_jax.frontends.photo_curves import apply_curves
from gcart_jax.frontends.photo_levels import PerPhoto, PhotoLevels, measure_levels
from gcart_jax.frontends.photo_network import GLOBAL_OUTPUT_SIZES, THUMBNAIL_SIZE, CurveNetwork
from gcart_jax.frontends.sampled_correction import (
    AnyArray,
    Sample,
    SampledCorrection,
    compute_size_and_coordinates,
)
from gcart_jax.frontends.thumbnails import (
    apply_tone_curve,
    compute_gate,
    compute_thumbnail,
    get_evenly_spaced_indices,
    get_symmetric_indices,
    split_outputs,
)
from gcart_jax.ops.channels import (
    Plane,
    clip_channels,
    merge_channels,
    split_channels,
)
from gcart_jax.ops.grids import NormalizedCoordinates, interpolate_grids

_SAMPLE_SIZE = 256
_FINE_THUMBNAIL_SIZE = 64
# The bounds of gain, toe and shoulder. The gain has a lower bound because a subject against a white
# wall looks overexposed. A larger toe or shoulder would flatten the midtones.
_MIN_CURVE_PARAMS = np.array([0.36, 0.3, 0.25], np.float32).reshape(1, 3, 1, 1)
_MAX_CURVE_PARAMS = np.array([150, 1.25, 1.8], np.float32).reshape(1, 3, 1, 1)
_COLOR_CAST_LEVEL = 0.08  # Above this mean level, a cast is increasingly treated as the scene's.
_SHADOW_LEVEL = 0.05  # The curve's gain at this input level sets the denoising strength.


class GCARTPhoto(SampledCorrection):
    """Denoises, subtracts a black point, adjusts the saturation, and applies each pixel's curve."""

    network: CurveNetwork
    denoise: float
    smoothness: float
    has_limits: bool = False
    shadows: float = 0.0
    max_gain: float | None = None

    has_curve = True

    @property
    def halo(self) -> int:  # type: ignore[override]
        return pyramid_denoiser.HALO if self.denoise else 0

    @nn.nowrap
    def get_sample_indices(self, length: int | Array) -> list[AnyArray]:
        """Return the indices for the thumbnail and, when denoising, for the noise estimate."""
        get_indices = get_symmetric_indices if self.has_limits else get_evenly_spaced_indices
        indices = [get_indices(length, _SAMPLE_SIZE)]
        if self.denoise:
            indices.append(get_noise_sample_indices(length))
        return indices

    def fit(self, samples: list[Sample]) -> CurveParams:
        fitted = self._predict_curves(*samples[0], is_gated=True)
        if self.denoise:
            fitted["noise"] = estimate_noise(*samples[1])
        return fitted

    def correct(
        self,
        fitted: CurveParams,
        channels: list[Plane],
        valid_mask: ValidMask,
        coordinates: NormalizedCoordinates,
    ) -> list[Plane]:
        channels = clip_channels(channels)
        if self.denoise:
            curve_params = jnp.unstack(fitted["curves"], axis=1)
            shadow_gain = apply_tone_curve(_SHADOW_LEVEL, *curve_params) / _SHADOW_LEVEL
            # Only the noise that the gain amplifies is removed, so a gain of 1 changes nothing.
            amount_grid = jnp.square(1 - 1 / jnp.square(jnp.maximum(shadow_gain, 1)))
            (amount,) = interpolate_grids([amount_grid], coordinates)
            noise = self.denoise * fitted["noise"]
            channels = pyramid_denoiser.denoise_channels(channels, valid_mask, noise, amount)
        return self._correct_tones(fitted, channels, coordinates)

    def enhance_ungated(self, images: Images) -> Enhanced:
        """Apply the full correction, without denoising. The gate is trained from its logit."""
        pixels = images
        valid_mask = jnp.ones_like(images[..., 0])
        size, coordinates = compute_size_and_coordinates(images)
        # At these sizes, sampling would only repeat each pixel.
        if not set(images.shape[1:3]) <= {32, 64, 128}:
            pixels, valid_mask = self.gather_samples(images, valid_mask, size)[0]
        fitted = self._predict_curves(pixels, valid_mask, is_gated=False)
        channels = self._correct_tones(fitted, split_channels(images), coordinates)
        corrected = merge_channels(channels, images.dtype)
        return Enhanced(corrected, self.compute_penalty(fitted), fitted)

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        """Apply the curve of the grid's geometric mean parameters, without denoising."""
        mean_curve = jnp.exp(jnp.log(fitted["curves"]).mean((2, 3), keepdims=True))
        channels = list(jnp.unstack(values[:, :, None], axis=1))
        center = jnp.full(1, 0.5)
        channels = self._correct_tones(fitted | {"curves": mean_curve}, channels, (center, center))
        return jnp.concatenate(channels, axis=1)

    def compute_penalty(self, fitted: CurveParams) -> Float32[Array, ""]:
        """Penalize differences between adjacent cells' curves, which cause halo artifacts."""
        log_curves = jnp.log(fitted["curves"])
        vertical = jnp.square(jnp.diff(log_curves, axis=2)).mean()
        horizontal = jnp.square(jnp.diff(log_curves, axis=3)).mean()
        return self.smoothness * (vertical + horizontal)

    def operations(self, pixels: int) -> int:
        denoising_cost = pyramid_denoiser.OPERATIONS_PER_PIXEL if self.denoise else 0
        return (45 + denoising_cost) * pixels

    def _predict_curves(self, pixels: Images, valid_mask: ValidMask, is_gated: bool) -> CurveParams:
        thumbnail = compute_thumbnail(pixels, valid_mask, THUMBNAIL_SIZE)
        predict = self.network.predict_symmetrically if self.has_limits else self.network
        global_outputs, local_outputs = predict(thumbnail)
        raw = split_outputs(global_outputs, GLOBAL_OUTPUT_SIZES)
        evidence = strength = jnp.ones_like(raw["gate_logit"])
        if is_gated:
            evidence = compute_exposure_evidence(thumbnail, pixels, valid_mask)
            if self.has_limits:
                evidence *= compute_non_graphic_weight(pixels, valid_mask)
            strength = evidence * compute_gate(raw["gate_logit"])
        fitted = _decode_outputs(raw, local_outputs, thumbnail)
        if not self.has_limits:
            return _scale_correction(fitted, strength)

        fine_size = min(_FINE_THUMBNAIL_SIZE, *pixels.shape[1:3])
        fine_thumbnail = compute_thumbnail(pixels, valid_mask, fine_size)
        levels = measure_levels(thumbnail, fine_thumbnail)
        strength *= photo_limits.compute_exposure_error_weight(levels)
        fitted = _limit_lift(_scale_correction(fitted, strength), levels, fine_thumbnail)
        if self.shadows:
            fitted = photo_limits.lift_shadows(fitted, thumbnail, self.shadows * evidence)
        return photo_limits.apply_limits(fitted, levels, self.shadows, self.max_gain)

    @nn.nowrap
    def _correct_tones(
        self, fitted: CurveParams, channels: list[Plane], coordinates: NormalizedCoordinates
    ) -> list[Plane]:
        corrected = apply_curves(fitted, channels, coordinates)
        if self.has_limits:
            min_gain = fitted["min_gain"][..., None]
            corrected = [
                jnp.maximum(y, min_gain * x) for x, y in zip(channels, corrected, strict=True)
            ]
        if self.max_gain is not None:
            corrected = [
                jnp.minimum(y, self.max_gain * x) for x, y in zip(channels, corrected, strict=True)
            ]
        return corrected


def _decode_outputs(
    raw: dict[str, Array], local_outputs: Features, thumbnail: Features
) -> CurveParams:
    """Map the network's outputs to bounded parameters."""
    raw_curves = raw["curve"][..., None, None] + jnp.moveaxis(local_outputs, -1, 1) / 2
    log_min = np.log(_MIN_CURVE_PARAMS)
    log_max = np.log(_MAX_CURVE_PARAMS)
    logits = 4 * raw_curves / (log_max - log_min) + np.log(-log_min / log_max)
    log_curves = log_min + (log_max - log_min) * nn.sigmoid(logits)

    mean_level = thumbnail.mean((1, 2, 3))[:, None]
    soft_minimum = jnp.mean(1 / jnp.square(jnp.square(thumbnail + 0.004)), (1, 2)) ** -0.25
    soft_minimum -= 0.004
    # A grayscale photo must not be tinted.
    chroma = jnp.abs(thumbnail - thumbnail.mean(-1, keepdims=True)).mean((1, 2, 3))[:, None]
    tint_weight = chroma / (chroma + 0.01 * mean_level + 1e-5)
    tint_weight /= 1 + jnp.square(mean_level / _COLOR_CAST_LEVEL)
    balance = tint_weight * jnp.tanh(raw["balance"] / 4) / 2
    black = jnp.tanh(raw["black"] / 2)
    black += (1 - tint_weight) * (black.mean(-1, keepdims=True) - black)
    return {
        "need": raw["gate_logit"][:, 0],
        "curves": jnp.exp(log_curves),
        "balance": jnp.exp(balance - balance.mean(-1, keepdims=True)),
        "black": 0.9 * black * soft_minimum,
        "saturation": 0.92 + 0.45 * nn.sigmoid(raw["saturation"] - 1),
        "desaturation": 0.15 + 0.75 * nn.sigmoid(raw["desaturation"]),
    }


def _limit_lift(fitted: CurveParams, levels: PhotoLevels, thumbnail: Features) -> CurveParams:
    """Try the limited correction on `thumbnail`, and scale it down for a lit scene.

    The result keeps only the limited curves, since the limits on shadows depend on the final gain.
    """
    trial = photo_limits.apply_limits(fitted, levels)
    strength = photo_lift.compute_strength_limit(trial, levels, thumbnail)
    return _scale_correction(fitted | {"curves": trial["curves"]}, strength)


def _scale_correction(fitted: CurveParams, strength: PerPhoto) -> CurveParams:
    """Interpolate between the identity, at `strength` 0, and the result of `_decode_outputs`."""
    return fitted | {
        "curves": jnp.exp(strength[..., None, None] * jnp.log(fitted["curves"])),
        "balance": jnp.exp(strength * jnp.log(fitted["balance"])),
        "black": strength * fitted["black"],
        "saturation": 1 + strength * (fitted["saturation"] - 1),
        "desaturation": strength * fitted["desaturation"],
    }
