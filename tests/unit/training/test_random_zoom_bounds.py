"""The extent of the random zoom augmentation."""

import jax
import numpy as np

from gcart_jax.training.extra_augment import random_zoom


def test_zoom_stays_inside_the_image_and_keeps_the_minimum_area():
    ramp = np.broadcast_to(np.uint8(np.linspace(55, 255, 41)).reshape(1, 1, -1, 1), (64, 8, 41, 3))
    zoom = jax.jit(random_zoom, static_argnums=2)
    zoomed = np.asarray(zoom(jax.random.key(0), ramp, 0.25), int)
    spans = np.ptp(zoomed, axis=(1, 2, 3))
    assert zoomed.min() >= 53
    assert 98 <= spans.min() < 125 < 180 < spans.max()
