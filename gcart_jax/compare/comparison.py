"""The entry point of `gcart compare`: one model, scored with each front-end on the same images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gcart_jax.compare.inputs import ComparisonInputs, open_inputs, resolve_expected_outputs
from gcart_jax.compare.prediction import get_progress_path, predict_cells
from gcart_jax.compare.record import build_record
from gcart_jax.compare.sampling import SamplingPlan, plan_sampling
from gcart_jax.compare.statistics import (
    NO_FRONTEND,
    NOT_SCORED,
    diagnose_degenerate_model,
    summarize_hits,
)
from gcart_jax.compare.timing import measure_latencies
from gcart_jax.config.requests import CompareConfig
from gcart_jax.evaluation.progress import ProgressCallback

_SECONDS_BETWEEN_SAVES = 2


@dataclass(frozen=True)
class Comparison:
    """A comparison that is validated and ready to run."""

    inputs: ComparisonInputs
    plan: SamplingPlan

    @classmethod
    def open(cls, config: CompareConfig) -> "Comparison":
        """Open and validate the inputs, and plan the batches.

        Args:
            config: The arguments of `gcart compare`.

        Returns:
            The comparison. The model has not been run yet.

        Raises:
            GcartError: If an input is unreadable or invalid. See `open_inputs`.
        """
        inputs = open_inputs(config)
        split = inputs.split
        plan = plan_sampling(
            len(split), split.image_size, inputs.suite, config.severities, config.data.batch_size
        )
        return cls(inputs, plan)

    def run(self, on_progress: ProgressCallback) -> dict[str, Any]:
        """Score every method. An interrupted comparison resumes from its saved progress.

        Args:
            on_progress: Called with the completed and the total number of steps.

        Returns:
            The JSON result, as docs/your-model.md describes it.

        Raises:
            GcartError: If the model is not a classifier, its outputs do not match the classes, or
                its normalization is unknown.
        """
        inputs = self.inputs
        sample_images = inputs.read_images(self.plan.batches[0])
        sample_scores = inputs.model.compute_class_scores(sample_images)
        output_count = sample_scores.shape[1]
        expected_outputs = resolve_expected_outputs(inputs, output_count)
        latencies = measure_latencies(inputs.model, inputs.enhancers.values(), sample_images)
        progress_path = get_progress_path(inputs, self.plan, sample_scores)
        predictions = predict_cells(
            inputs, self.plan, progress_path, _SECONDS_BETWEEN_SAVES, on_progress
        )
        if expected_outputs is None:
            # Without labels, the reference is the clean prediction without a front-end.
            expected_outputs = predictions[0, :, 0]
        hits = np.where(
            predictions == NOT_SCORED, NOT_SCORED, predictions == expected_outputs[:, None]
        )
        scores = summarize_hits(
            dict(zip([NO_FRONTEND, *inputs.enhancers], hits, strict=True)),
            [cell.corruption for cell in self.plan.cells[1:]],
            latencies,
            inputs.is_labeled,
        )
        verdict_override = diagnose_degenerate_model(
            predictions, hits, output_count if inputs.is_labeled else None
        )
        return build_record(inputs, self.plan) | scores | verdict_override
