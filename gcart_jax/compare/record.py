"""The part of a comparison's JSON result that records what was scored."""

from dataclasses import asdict
from typing import Any

from gcart_jax.compare.inputs import ComparisonInputs
from gcart_jax.compare.names import shorten_names
from gcart_jax.compare.sampling import SamplingPlan
from gcart_jax.config.schema import DataConfig
from gcart_jax.runs.resolve import shorten_path
from gcart_jax.runtime.hardware import describe_device


def build_record(inputs: ComparisonInputs, plan: SamplingPlan) -> dict[str, Any]:
    """Return the result's entries for the model, the images, the suite and the device."""
    source = shorten_path(DataConfig(str(inputs.config.data.source)).source)
    preprocessing = asdict(inputs.model.preprocessing) | {"size": inputs.split.image_size}
    del preprocessing["resize_settings"]
    return {
        "name": shorten_names([inputs.model.name])[inputs.model.name],
        "suite": inputs.config.data.suite,
        "data": {"source": source, "split": inputs.split.name, "available": inputs.available_count},
        "count": len(inputs.split),
        "repeats": inputs.overlap_count,
        "score": "accuracy" if inputs.is_labeled else "agreement",
        "severities": "one" if plan.is_sampled else list(plan.severities) or "all",
        "input": preprocessing,
        "device": describe_device(),
    }
