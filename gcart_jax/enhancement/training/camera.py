"""The camera simulator: makes a badly exposed input and its target from a scene and its reference.

Values are gamma-encoded, so a change of light is still a multiplication.
"""

from enum import IntEnum
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from gcart_jax.arrays import GAMMA, Images
from gcart_jax.config.enhancer import CameraConfig
from gcart_jax.ops.image_filters import (
    blur_coarsely,
    clip_images,
    compute_gray_once,
    scale_images,
    select_images,
    simulate_jpeg,
    to_gray,
)
from gcart_jax.ops.srgb import quantize_to_8_bits
from gcart_jax.training.simulation import (
    PerChannel,
    PerPixel,
    RandomSampler,
    add_lamps,
    add_read_noise,
    apply_gamma,
    assign_categories,
    build_coordinates,
    compute_mean,
)

ArrayType = TypeVar("ArrayType", np.ndarray, jax.Array)

WELL_EXPOSED_MEAN = 0.46
"""The mean value of a well-exposed photo."""
_MIN_WELL_EXPOSED_MEAN = 0.2  # A darker crop of a reference is never used as its own target.
_NIGHT_TARGET_RMS = 0.42  # The root mean square of a well-exposed night photo. Its mean is lower.


class SceneKind(IntEnum):
    """The source of a training scene."""

    PAIR = 0
    """A real low-light photo and its reference."""
    FINISHED = 1
    """A well-exposed photo, which is both the scene and the reference."""
    PANORAMA = 2
    """A view of an HDR panorama, and its exposure fusion."""


def apply_camera_response(light: ArrayType) -> ArrayType:
    """Apply a camera's tone curve, with a toe and a shoulder. It clips two stops above white."""
    steepened = light**1.25
    return (1.06 * steepened / (steepened**3 + 0.55) ** (1 / 3)).clip(0, 1)


def simulate_camera(
    key: PRNGKeyArray,
    scenes: Images,
    references: Images,
    kinds: Int[Array, " batch"],
    config: CameraConfig,
) -> tuple[Images, Images]:
    """Give each scene a random exposure error: night, backlight, too bright, too dark or none.

    A real pair is only flipped, and its input's exposure is jittered.

    Args:
        key: The random key.
        scenes: The light that reaches the camera. A panorama's values may exceed 1.
        references: A well-exposed photo of each scene.
        kinds: Each scene's `SceneKind`.
        config: The probability of each error, and the jitter.

    Returns:
        The inputs and their targets, in [0, 1].
    """
    sampler, backlight_sampler, night_sampler, sensor_sampler = (
        RandomSampler(sampler_key, scenes) for sampler_key in jax.random.split(key, 4)
    )
    is_pair = kinds.reshape(-1, 1, 1, 1) == SceneKind.PAIR
    is_panorama = kinds.reshape(-1, 1, 1, 1) == SceneKind.PANORAMA
    is_flipped = sampler.uniform(0, 1) < 0.5
    tint = jnp.where(is_pair, 1, sampler.sample_tint(0.03))
    scenes, references = (
        scale_images(jnp.where(is_flipped, images[:, :, ::-1], images), tint)
        for images in (scenes, references)
    )
    references = references.clip(0, 1)
    is_identity, is_night, is_backlit, is_overexposed = assign_categories(
        sampler.uniform(0, 1),
        [config.untouched, config.night, config.backlight, config.overexposure],
    )
    is_identity &= compute_mean(references) > _MIN_WELL_EXPOSED_MEAN

    stops = jnp.where(is_overexposed, sampler.uniform(0.9, 3.2), sampler.uniform(-6.5, -1))
    backlight_gain = _sample_backlight_gain(backlight_sampler, references)
    gain = jnp.where(is_backlit, backlight_gain, 2 ** (stops / GAMMA))
    day_inputs = _expose_scenes(sampler, scenes, gain, is_panorama)
    day_targets = _compute_day_targets(scenes, references, day_inputs, is_panorama, is_backlit)
    night_inputs, night_targets = simulate_night_pair(night_sampler, references)
    inputs = _simulate_sensor(sensor_sampler, select_images(is_night, night_inputs, day_inputs))
    targets = jnp.where(is_night, night_targets, day_targets)

    jitter_gain = 2 ** (sampler.uniform(-1, 1) * config.jitter / GAMMA)
    inputs = jnp.where(is_pair, _apply_soft_gain(scenes.clip(0, 1), jitter_gain), inputs)
    targets = jnp.where(is_pair, references, targets)

    # Every kind of scene has identity examples, so that the kind does not predict an error.
    uses_response = is_panorama & (sampler.uniform(0, 1) < 0.3)
    well_exposed = jnp.where(
        uses_response, apply_camera_response(scenes), references
    ) * sampler.uniform(1, 1.1)
    well_exposed = apply_gamma(well_exposed, sampler.uniform(0.9, 1.15)).clip(0, 1)
    return (
        select_images(is_identity, well_exposed, inputs),
        select_images(is_identity, well_exposed, targets),
    )


def _expose_scenes(
    sampler: RandomSampler, scenes: Images, gain: Array, is_panorama: Array
) -> Images:
    """Apply `gain`. A photo's tone curve is unknown, so its shoulder and toe are sampled."""
    shoulder = sampler.uniform(0, 0.8)
    exposed_photos = scenes * gain / (1 + shoulder * (gain - 1) * scenes.clip(0, 1))
    exposed = jnp.where(is_panorama, apply_camera_response(scenes * gain), exposed_photos)
    exposed = apply_gamma(exposed, sampler.uniform(0.92, 1.25))
    return scale_images(exposed, sampler.sample_tint(0.035))


def _compute_day_targets(
    scenes: Images, references: Images, inputs: Images, is_panorama: Array, is_backlit: Array
) -> Images:
    # An input does not show whether its reference is high-key or low-key, so means are normalized.
    targets = _apply_soft_gain(
        references, (WELL_EXPOSED_MEAN / (compute_mean(references) + 0.01)) ** 1.3
    )
    targets = jnp.where(is_panorama, references, targets)
    # Exposure fusion and fully removed shade have low contrast, so a global tone curve is mixed in.
    globally_toned = jnp.where(
        is_panorama,
        apply_camera_response(scenes),
        _apply_soft_gain(inputs.clip(0, 1), WELL_EXPOSED_MEAN / (compute_mean(inputs) + 0.01)),
    )
    return targets + 0.35 * (is_panorama | is_backlit) * (globally_toned.clip(0, 1) - targets)


def _sample_backlight_gain(sampler: RandomSampler, references: Images) -> PerPixel:
    """Sample a gain that is high in bright regions, especially upper ones, and low elsewhere."""
    gray = to_gray(references)
    elevation = jnp.linspace(0.5, -0.5, gray.shape[1]).reshape(1, -1, 1, 1)
    excess = 0.65 * blur_coarsely(gray) + 0.35 * gray - compute_mean(gray)
    excess += sampler.uniform(0, 0.4) * elevation
    lit_mask = jax.nn.sigmoid(25 * (excess - sampler.uniform(-0.03, 0.1)))
    shade_gain = jnp.exp(sampler.uniform(np.log(0.08), np.log(0.6)))
    return shade_gain + (shade_gain * sampler.uniform(0, 1) + sampler.uniform(0.2, 0.8)) * lit_mask


def simulate_night_pair(sampler: RandomSampler, references: Images) -> tuple[Images, Images]:
    """Return `references` relit with local colored lights under a dark sky, and their targets."""
    scene, warmth = _sample_night_scene(sampler, references)
    haze = sampler.uniform_or_zero(0.05, probability=0.4) * jnp.exp(warmth)
    return scene + haze * (1 - scene), _compute_night_targets(scene)


def _sample_night_scene(sampler: RandomSampler, references: Images) -> tuple[Images, PerChannel]:
    """Return the relit scene, and the log gains of its light's color."""
    gray = to_gray(references)
    y, _ = build_coordinates(*references.shape[1:3])
    sky_mask = jax.nn.sigmoid(10 * (sampler.uniform(-0.1, 0.7) - y + 0.6 * (gray - 0.55)))
    squared_distance = sampler.sample_squared_distance(margin=0.2)
    spotlight = jnp.exp(-squared_distance / jnp.square(sampler.uniform(0.15, 0.6)))
    # Light falls on nearby objects, which have texture, and not on the sky or on distant walls.
    texture = blur_coarsely(jnp.abs(gray - blur_coarsely(gray)))
    texture /= compute_mean(texture) + 1e-3
    spotlight *= 1 + sampler.uniform_or_zero(1, probability=0.7) * (texture**2 - 1)
    light = spotlight + sampler.uniform_or_zero(0.35, probability=0.8)
    light *= jnp.exp(sampler.uniform(0, 0.7) * sampler.sample_smooth_field())
    warmth = sampler.sample_warmth(-0.3, 0.8, red_weight=0.6)

    scene = apply_gamma(references, sampler.uniform(1, 2.2)) * light
    scene *= 1 - sampler.uniform(0.5, 1) * sky_mask
    scene *= jnp.exp(warmth) * sampler.sample_tint(0.12)
    scene = select_images(sampler.uniform(0, 1) < 0.1, to_gray(scene), scene)
    scene *= jnp.exp(sampler.uniform(np.log(0.025), np.log(0.14))) / (compute_mean(scene) + 1e-4)
    highlights = (gray - blur_coarsely(gray) - sampler.uniform(0.08, 0.3)).clip(0)
    scene += sampler.uniform_or_zero(6, probability=0.6) * highlights * jnp.exp(warmth / 2)
    scene = add_lamps(
        sampler, scene, count=3, probability=0.35, radius_range=(0.01, 0.05), tint_log_std=0.2
    )
    return clip_images(scene), warmth


def _compute_night_targets(scene: Images) -> Images:
    """Brighten the midtones towards `_NIGHT_TARGET_RMS`, and keep the black level."""
    gray = compute_gray_once(scene)
    gain = 3 * jnp.ones((len(scene), 1, 1, 1), scene.dtype)
    for _ in range(3):
        rms = jnp.sqrt(compute_mean(jnp.square(_apply_soft_gain(gray, gain))) + 1e-8)
        gain = (gain * (_NIGHT_TARGET_RMS / rms) ** 1.5).clip(4.2, 14)
    # Half of the gain is equal in the three channels, so that a light source keeps its color.
    luma = _apply_soft_gain(gray, gain)
    targets = (_apply_soft_gain(scene, gain) + (scene * luma / (gray + 1e-4)).clip(0, 1)) / 2
    saturation = jnp.square(luma) / (jnp.square(luma) + 0.16**2) * 0.85 + 0.1
    targets = luma + (targets - luma) * saturation
    return (0.72 * targets + 0.28 * scene) * (1.06 * luma / (luma + 0.07))


def _simulate_sensor(sampler: RandomSampler, images: Images) -> Images:
    """Add a black level, read noise and JPEG artifacts, and quantize to 8 bits."""
    black_level = sampler.uniform_or_zero(0.02, probability=0.3) * sampler.sample_tint(0.25)
    images = add_read_noise(sampler, images + black_level * (1 - images), max_std=0.0081)
    jpeg_step = (sampler.uniform_or_zero(8) + 1e-3) / 255
    return quantize_to_8_bits(simulate_jpeg(clip_images(images), jpeg_step))


def _apply_soft_gain(images: Array, gain: Array) -> Array:
    """Apply the rational curve that has slope `gain` at 0, and maps 1 to 1."""
    return gain * images / (1 + (gain - 1) * images)
