"""Guard: levels, illumination and a curve, for a classifier trained without a front-end."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float32

from gcart_jax.arrays import Images, Planes, ValidMask
from gcart_jax.frontends.base import CurveParams, Enhanced
from gcart_jax.frontends.gcart import Hypernetwork
from gcart_jax.frontends.sampled_correction import (
    AnyArray,
    Sample,
    SampledCorrection,
    compute_size_and_coordinates,
)
from gcart_jax.frontends.thumbnails import (
    apply_tone_curve,
    compute_gate,
    compute_histogram_features,
    compute_thumbnail,
    get_evenly_spaced_indices,
    split_outputs,
)
from gcart_jax.ops.channels import Plane, adjust_levels, desaturate
from gcart_jax.ops.grids import NormalizedCoordinates, interpolate_grids
from gcart_jax.runtime.hardware import HIGHEST_PRECISION

_SAMPLE_SIZE = 64
_GRID_SIZE = 4
_MIN_RANGE = 0.02  # Limits the stretch, so that a flat image stays flat.
_CURVE_KEYS = "gain", "toe", "shoulder"
# Classifiers gain most from the first half of a correction, and lose accuracy from too much.
_CURVE_PENALTY_WEIGHT = 0.04
_OUTPUT_SIZES = {
    "gate_logit": 1,
    "black": 3,
    "stretch": 3,
    "scale": 3,
    "curve": 3,
    "desaturation": 1,
    "light": _GRID_SIZE**2,
}


class Guard(SampledCorrection):
    """y = curve(clip(light · scale · (x - black))), where only `light` varies spatially.

    The result may then be desaturated, which hides the chroma noise that a high gain amplifies.
    """

    width: int

    halo = 0
    has_curve = True

    def setup(self) -> None:
        self.reader = nn.Dense(self.width, precision=HIGHEST_PRECISION)
        self.hypernetwork = Hypernetwork(self.width, (0.0,) * sum(_OUTPUT_SIZES.values()))

    @nn.nowrap
    def get_sample_indices(self, length: int | Array) -> list[AnyArray]:
        return [get_evenly_spaced_indices(length, _SAMPLE_SIZE)]

    def fit(self, samples: list[Sample]) -> CurveParams:
        return self._predict_curves(*samples[0], is_gated=True)

    def correct(
        self,
        fitted: CurveParams,
        channels: list[Plane],
        valid_mask: ValidMask,
        coordinates: NormalizedCoordinates,
    ) -> list[Plane]:
        (light,) = interpolate_grids([fitted["light"]], coordinates)
        return _apply_curves(fitted, channels, light)

    def enhance_ungated(self, images: Images) -> Enhanced:
        """Apply the full correction. The gate is trained separately, from its logit."""
        valid_mask = jnp.ones_like(images[..., 0])
        size, coordinates = compute_size_and_coordinates(images)
        pixels, sample_mask = self.gather_samples(images, valid_mask, size)[0]
        fitted = self._predict_curves(pixels, sample_mask, is_gated=False)
        corrected = self.correct_pixels(fitted, images, valid_mask, coordinates)
        return Enhanced(corrected, self.compute_penalty(fitted), fitted)

    def tone(self, fitted: CurveParams, values: Planes) -> Planes:
        """Apply the curves with the grid's mean `light`."""
        light = fitted["light"].mean((1, 2), keepdims=True)
        channels = list(jnp.unstack(values[:, :, None], axis=1))
        return jnp.concatenate(_apply_curves(fitted, channels, light), axis=1)

    def compute_penalty(self, fitted: CurveParams) -> Float32[Array, ""]:
        log_params = jnp.log(jnp.stack([fitted[key] for key in _CURVE_KEYS]))
        return _CURVE_PENALTY_WEIGHT * jnp.square(log_params).sum(0).mean()

    def operations(self, pixels: int) -> int:
        return 20 * pixels

    def _predict_curves(self, pixels: Images, valid_mask: ValidMask, is_gated: bool) -> CurveParams:
        thumbnail = compute_thumbnail(pixels, valid_mask, _SAMPLE_SIZE)
        minimum = thumbnail.min((1, 2))
        maximum = thumbnail.max((1, 2))
        hidden = nn.relu(self.reader(_extract_features(thumbnail, minimum, maximum)))
        raw = split_outputs(self.hypernetwork(hidden), _OUTPUT_SIZES)
        gate_logit = raw["gate_logit"]
        strength = compute_gate(gate_logit) if is_gated else jnp.ones_like(gate_logit)
        black = minimum * (1.1 * nn.sigmoid(2 * raw["black"]) - 0.1).clip(0)
        log_range = jnp.log(jnp.maximum(maximum - black, _MIN_RANGE))
        log_scale = _soft_clip(raw["scale"], 0.5) - nn.sigmoid(2 * raw["stretch"]) * log_range
        curve = jnp.exp(strength * _soft_clip(raw["curve"], 2.5))
        gain, toe, shoulder = jnp.split(curve, 3, axis=-1)
        light = jnp.exp(strength * _soft_clip(raw["light"], 2.0))
        return {
            "need": gate_logit,
            "black": strength * black,
            "scale": jnp.exp(strength * log_scale),
            "light": light.reshape(-1, _GRID_SIZE, _GRID_SIZE),
            "gain": gain,
            "toe": toe,
            "shoulder": shoulder,
            "fading": strength * 0.8 * nn.sigmoid(2 * raw["desaturation"] - 3),
        }


def _apply_curves(fitted: CurveParams, channels: list[Plane], light: Plane) -> list[Plane]:
    def get_scalar(key: str) -> Plane:
        return jnp.unstack(fitted[key][..., None, None], axis=1)[0]

    gain, toe, shoulder = map(get_scalar, _CURVE_KEYS)
    channels = adjust_levels(channels, fitted["black"], fitted["scale"], light)
    channels = [apply_tone_curve(channel, gain, toe, shoulder) for channel in channels]
    return desaturate(channels, get_scalar("fading"))


def _soft_clip(values: Array, bound: float) -> Array:
    return bound * jnp.tanh(values / bound)


def _extract_features(
    thumbnail: Images, minimum: Array, maximum: Array
) -> Float32[Array, "batch _"]:
    """Return each channel's range, and histograms and per-cell statistics within that range."""
    value_range = jnp.maximum(maximum - minimum, _MIN_RANGE)
    stretched = (thumbnail - minimum[:, None, None]) / value_range[:, None, None]
    gray = stretched.mean(-1, keepdims=True)
    cell_size = _SAMPLE_SIZE // _GRID_SIZE
    cells = gray.reshape(gray.shape[0], _GRID_SIZE, cell_size, _GRID_SIZE, cell_size, 1)
    cell_statistics = [
        reduction((2, 4)).reshape(-1, _GRID_SIZE**2)
        for reduction in (cells.min, cells.mean, cells.max)
    ]
    chroma = jnp.abs(stretched - gray).mean((1, 2))
    features = [
        *(jnp.log(level + 0.01) + 1 for level in (minimum, 1 - maximum, maximum, value_range)),
        2 * jnp.log(thumbnail.mean((1, 2)) + 0.01) + 1.5,
        jnp.log(chroma + 0.005) + 3,
        compute_histogram_features(stretched[:, ::2, ::2]),
        compute_histogram_features(jnp.sqrt(gray[:, ::2, ::2] + 1e-4)),
        *(jnp.log(statistic + 0.05) + 0.8 for statistic in cell_statistics),
    ]
    return jnp.concatenate(features, axis=-1) / 2
