"""The paired objective's camera simulator."""

import jax
import numpy as np
import pytest

from gcart_jax.config.enhancer import CameraConfig
from gcart_jax.enhancement.training.camera import SceneKind, simulate_camera
from tests.helpers.photos import make_scene

EXPECTED_MEANS = {  # The ranges of the inputs' mean and the targets' mean.
    "untouched": ((0.4, 0.6), (0.4, 0.6)),
    "night": ((0.03, 0.15), (0.1, 0.35)),
    "backlight": ((0.15, 0.4), (0.42, 0.55)),
    "overexposure": ((0.65, 0.95), (0.42, 0.55)),
    "underexposure": ((0.08, 0.25), (0.42, 0.55)),
}


@pytest.fixture(scope="module", params=EXPECTED_MEANS)
def simulation(request):
    """The name of one exposure error, and the inputs and targets when every image has it."""
    probabilities = {
        name: float(name == request.param)
        for name in ("untouched", "night", "backlight", "overexposure")
    }
    config = CameraConfig(**probabilities, jitter=0.0)
    photos = np.float32([make_scene(20, 28, seed) for seed in range(32)])
    kinds = np.full(32, SceneKind.FINISHED)
    simulate = jax.jit(simulate_camera, static_argnums=4)
    inputs, targets = jax.device_get(simulate(jax.random.key(0), photos, photos, kinds, config))
    return request.param, inputs, targets


def test_mean_levels_match_exposure_error(simulation):
    name, inputs, targets = simulation
    input_range, target_range = EXPECTED_MEANS[name]
    assert input_range[0] < inputs.mean() < input_range[1]
    assert target_range[0] < targets.mean() < target_range[1]


def test_inputs_are_in_unit_range(simulation):
    _, inputs, _ = simulation
    assert 0 <= inputs.min() <= inputs.max() <= 1


def test_only_untouched_inputs_equal_their_targets(simulation):
    name, inputs, targets = simulation
    assert (inputs == targets).all() == (name == "untouched")
