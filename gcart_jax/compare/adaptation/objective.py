"""The adaptation loss: a student on simulated night matches its frozen original on the day photo.

distance = Σ w (1 - cos(feature maps)) + λ T² KL(softmax(original / T) ‖ softmax(student / T))

The last three stages' feature maps are compared at each position. An image's loss is proportional
to log(1 + distance), so that unrecognizable night images do not outweigh the daytime ones. Labels
add a cross-entropy term.
"""

import re
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, PRNGKeyArray

from gcart_jax.arrays import Images, Logits, Variables, merge_variables, to_images
from gcart_jax.config.adaptation import AdaptSettings
from gcart_jax.enhancement.training.degradations import degrade_images
from gcart_jax.models.classifier import Guarded
from gcart_jax.models.resnet import ResNet
from gcart_jax.ops.convolution import FOLDED_COLLECTION
from gcart_jax.training.night_photos import simulate_night_photos
from gcart_jax.training.objective import LossAux, Objective, ParamPath

ORIGINAL_COLLECTION = "original"
"""Holds, under `params`, the initial values of the trained parameters."""
_TEMPERATURE = 2.0
_DIVERGENCE_WEIGHT = 0.1
_FEATURE_WEIGHTS = (4.0, 8.0, 8.0)  # From the last stage backwards.
_LOSS_SCALE = 5.0  # The loss has a slope of 1 at a typical distance, which is 4.
_MIN_RATE_FACTOR = 1e-3  # An array of zeros can still train.

Batch = dict[str, Array]
"""The result of `CropReader.read`."""


def remove_original_variables(variables: Variables) -> Variables:
    """Return a classifier's variables without `ORIGINAL_COLLECTION`, which inference ignores."""
    return {name: tree for name, tree in variables.items() if name != ORIGINAL_COLLECTION}


def restore_original_variables(variables: Variables) -> Variables:
    """Return the variables of an adapted classifier as they were before its training."""
    return merge_variables(remove_original_variables(variables), variables[ORIGINAL_COLLECTION])


def compute_rate_factors(params: Variables) -> tuple[tuple[ParamPath, float], ...]:
    """Return each array's root mean square, by which its learning rate is multiplied.

    Before BatchNorm, a kernel's scale is arbitrary and depends on the recipe that trained it.
    """
    return tuple(
        (path, max(float(np.sqrt(np.square(array, dtype=np.float64).mean())), _MIN_RATE_FACTOR))
        for path, array in flatten_dict(params).items()
    )


@dataclass(frozen=True)
class AdaptationObjective(Objective):
    """Trains a backbone's first layers. The front-end, head and BatchNorm statistics are frozen."""

    classifier: Guarded
    settings: AdaptSettings
    rate_factors: tuple[tuple[ParamPath, float], ...]
    """The result of `compute_rate_factors`."""

    metric_names = ("agreement",)

    def initialize_variables(
        self, key: PRNGKeyArray, batch: Batch, pretrained: Variables
    ) -> Variables:
        params = flatten_dict(pretrained["params"])
        trained = {path: array for path, array in params.items() if self.is_trainable(path)}
        return pretrained | {ORIGINAL_COLLECTION: {"params": unflatten_dict(trained)}}

    def is_trainable(self, path: ParamPath) -> bool:
        if path[0] != "backbone" or path[1] == "head":
            return False
        stage = re.match(r"stage(\d+)_", str(path[1]))
        is_resnet = isinstance(self.classifier.backbone, ResNet)
        return not (is_resnet and stage) or int(stage[1]) <= self.settings.stages

    def get_learning_rate_factor(self, path: ParamPath, epoch: Array) -> float:
        return dict(self.rate_factors)[path]

    def loss(
        self, key: PRNGKeyArray, variables: Variables, batch: Batch
    ) -> tuple[Float[Array, ""], LossAux]:
        images = to_images(batch["pixels"])
        original = restore_original_variables(jax.lax.stop_gradient(variables))
        if isinstance(self.classifier.backbone, ResNet):
            # Both networks use the frozen layers' folded kernels, which are then transformed once.
            _, folded = self.classifier.apply(original, images[:1], mutable=[FOLDED_COLLECTION])
            layers = flatten_dict(folded[FOLDED_COLLECTION]).items()
            frozen = {path: array for path, array in layers if not self.is_trainable(path)}
            original = original | dict(folded)
            variables = variables | {FOLDED_COLLECTION: unflatten_dict(frozen)}
        target_logits, target_features = self._apply(original, images)
        logits, features = self._apply(variables, self.simulate_inputs(key, images))

        divergence = optax.losses.kl_divergence_with_log_targets(
            jax.nn.log_softmax(logits / _TEMPERATURE),
            jax.nn.log_softmax(target_logits / _TEMPERATURE),
        )
        distances = _DIVERGENCE_WEIGHT * _TEMPERATURE**2 * divergence
        stages = zip(_FEATURE_WEIGHTS, features[::-1], target_features[::-1], strict=False)
        for weight, maps, target_maps in stages:
            cosine_distances = optax.cosine_distance(maps, target_maps, epsilon=1e-6)
            distances += weight * cosine_distances.reshape(len(images), -1).mean(1)
        loss = _LOSS_SCALE * jnp.log1p(distances).mean()
        if "correct_outputs" in batch:
            log_probabilities = jax.nn.log_softmax(logits)
            correct = jax.nn.logsumexp(log_probabilities, -1, where=batch["correct_outputs"])
            loss -= self.settings.label_weight * correct.mean()
        agreement = 100 * (logits.argmax(-1) == target_logits.argmax(-1)).mean()
        return loss, LossAux({}, {"agreement": agreement})

    def simulate_inputs(self, key: PRNGKeyArray, images: Images) -> Images:
        """Split a shuffled batch by position into night, degraded and unchanged images."""
        night_key, degradation_key = jax.random.split(key)
        fractions = self.settings.night, self.settings.night + self.settings.degraded
        boundaries = [round(fraction * len(images)) for fraction in fractions]
        night, degraded, unchanged = jnp.split(images, boundaries)
        if len(night):
            night = simulate_night_photos(night_key, night)
        if len(degraded):
            degraded, _ = degrade_images(degradation_key, degraded)
        return jnp.concatenate([night, degraded, unchanged])

    def _apply(self, variables: Variables, images: Images) -> tuple[Logits, list[Array]]:
        """Return the logits, and the feature maps that the backbone sows as `features`, if any."""
        (logits, _), state = self.classifier.apply(variables, images, mutable=["intermediates"])
        features = state.get("intermediates", {}).get("backbone", {}).get("features", ())
        return logits, [maps.astype(jnp.float32) for maps in features]
