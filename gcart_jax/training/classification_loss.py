"""The classifier's training loss: cross-entropy plus the front-end's penalty."""

from dataclasses import dataclass

import jax
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from gcart_jax.arrays import Images, Pixels, Variables, to_images
from gcart_jax.config.schema import AugmentConfig
from gcart_jax.models.classifier import Guarded
from gcart_jax.training.augment import augment_batch
from gcart_jax.training.objective import LossAux, Objective, ParamPath

Batch = tuple[Pixels, Int[Array, " batch"]]


@dataclass(frozen=True)
class ClassificationObjective(Objective):
    """Cross-entropy on augmented images, plus the front-end's penalty and the consistency loss."""

    classifier: Guarded
    augmentation: AugmentConfig
    frozen: tuple[str, ...] = ()
    """The frozen parameter groups, out of frontend, backbone and head."""
    label_smoothing: float = 0.0

    metric_names = ("accuracy", "penalty")

    def initialize_variables(
        self, key: PRNGKeyArray, batch: Batch, pretrained: Variables
    ) -> Variables:
        def load_and_call(classifier: Guarded, images: Images) -> None:
            # Loaded first, since a backbone may be initialized from the front-end's output.
            for collection, submodules in pretrained.items():
                for name, variables in submodules.items():
                    classifier.put_variable(collection, name, variables)
            classifier(images)

        return dict(self.classifier.init(key, to_images(batch[0]), method=load_and_call))

    def transform_for_epoch(self, batch: Batch, epoch: Array) -> Batch:
        if not (self.augmentation.flip and self.augmentation.alternate_flips):
            return batch
        from gcart_jax.training.extra_augment import alternate_flip

        return alternate_flip(batch[0], epoch), batch[1]

    def loss(
        self, key: PRNGKeyArray, variables: Variables, batch: Batch
    ) -> tuple[Float[Array, ""], LossAux]:
        pixels, labels = batch
        config = self.augmentation
        inputs = augmented = augment_batch(key, pixels, config)
        if config.night or config.glare:
            from gcart_jax.training.lighting import relight_batch

            inputs = relight_batch(jax.random.fold_in(key, 3), augmented, config)
        (logits, enhanced), mutated = self.classifier.apply(
            variables,
            to_images(inputs),
            training=True,
            mutable=["batch_stats"],
            rngs={"dropout": jax.random.fold_in(key, 5)},
        )
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()
        if self.label_smoothing:
            uniform_cross_entropy = -jax.nn.log_softmax(logits).mean()
            cross_entropy += self.label_smoothing * (uniform_cross_entropy - cross_entropy)
        accuracy = 100 * (logits.argmax(-1) == labels).mean()
        penalty = enhanced.penalty
        if config.consistency:
            from gcart_jax.training.consistency import compute_correlation

            similarity = compute_correlation(enhanced.images, to_images(augmented))
            penalty += config.consistency * (1 - similarity)
        metrics = {"accuracy": accuracy, "penalty": penalty}
        return cross_entropy + penalty, LossAux(dict(mutated), metrics)

    def is_trainable(self, path: ParamPath) -> bool:
        group = "head" if path[:2] == ("backbone", "head") else path[0]
        return group not in self.frozen
