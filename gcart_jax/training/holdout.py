"""Scoring `data.holdout` during training, with the evaluation step."""

import jax

from gcart_jax.datasets.split import Split
from gcart_jax.errors import ModelError
from gcart_jax.evaluation.replay import score_split
from gcart_jax.models.classifier import build_classifier
from gcart_jax.runs.classifier import LoadedClassifier
from gcart_jax.runs.run import Run, require_classifier_run
from gcart_jax.training.loop import TrainProgress


def add_holdout_accuracy(run: Run, holdout: Split, progress: TrainProgress) -> TrainProgress:
    """Score the current weights on the clean holdout. Every process must call this.

    Args:
        run: The classifier's run.
        holdout: Its held-out images.
        progress: The progress at the end of an epoch.

    Returns:
        `progress` with `holdout_accuracy` in its `means`, or unchanged if a logit is not finite.
        The training loop detects and reports divergence itself.
    """
    run = require_classifier_run(run)
    classifier = build_classifier(run.config, len(run.data.classes))
    variables = jax.tree.map(lambda array: array.addressable_data(0), progress.state.variables)
    model = LoadedClassifier(run, progress.step, "", classifier, variables)
    try:
        accuracy = score_split(model, holdout, "clean", batch_size=None)["clean"]
    except ModelError:
        return progress
    return progress._replace(means=progress.means | {"holdout_accuracy": accuracy})
