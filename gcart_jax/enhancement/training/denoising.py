"""The denoising objective, and its model of sensor noise."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from gcart_jax.arrays import Images, Mask, Variables
from gcart_jax.enhancement.training.base import NoReferenceObjective
from gcart_jax.enhancement.training.losses import Loss
from gcart_jax.ops.image_filters import blur_3x3
from gcart_jax.ops.srgb import quantize_to_8_bits
from gcart_jax.training.simulation import RandomSampler, compute_mean


@dataclass(frozen=True)
class DenoisingObjective(NoReferenceObjective):
    """The L1 error in removing synthetic noise from dark photos that downscaling has denoised."""

    metric_names = ("error",)

    def compute_terms(
        self, key: PRNGKeyArray, params: Variables, images: Images, mask: Mask
    ) -> list[Loss]:
        clean, noisy = simulate_noisy_pairs(key, images)
        denoised = self.bind_frontend(params).denoise_images(noisy)
        # Enhancement amplifies an error by a gain that is inversely proportional to the mean.
        gain = 1 / (compute_mean(clean) + 0.02)
        return [(jnp.abs(denoised - clean) * gain).mean()]


def simulate_noisy_pairs(key: PRNGKeyArray, images: Images) -> tuple[Images, Images]:
    """Return slightly blurred and rescaled images, and those with 0.5 to 6 levels of noise."""
    sampler = RandomSampler(key, images)
    clean = blur_3x3(images, sampler.uniform(0, 0.25)) * sampler.uniform(0.5, 1.2)
    # Demosaicing and compression correlate neighboring noise, and chroma noise the most.
    luma = _correlate_noise(sampler.normal(*images.shape[1:3], 1), sampler.uniform_or_zero(0.25))
    luma *= sampler.uniform(0, 0.7)
    chroma = _correlate_noise(sampler.normal(*images.shape[1:]), sampler.uniform_or_zero(0.33))
    chroma = _correlate_noise(chroma, sampler.uniform_or_zero(0.33, probability=0.3))
    std = jnp.exp(sampler.uniform(-0.7, 1.8)) / 255
    std *= jnp.sqrt(1 + sampler.uniform_or_zero(15) * clean)
    noisy = clean + (luma + chroma * sampler.sample_tint(0.15) * sampler.uniform(0.5, 1)) * std
    return clean.clip(0, 1), quantize_to_8_bits(noisy)


def _correlate_noise(noise: Array, side_weight: Array) -> Array:
    """Apply `blur_3x3`, scaled so that white noise keeps its variance."""
    return blur_3x3(noise, side_weight) / (2 * side_weight**2 + (1 - 2 * side_weight) ** 2)
