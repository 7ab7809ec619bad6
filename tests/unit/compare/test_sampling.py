"""The assignment of images to batches and cells."""

import numpy as np
import pytest

from gcart_jax.compare.sampling import plan_sampling
from gcart_jax.evaluation.suites import get_suite


def count_images_per_cell(plan):
    counts = np.zeros(len(plan.cells), int)
    for batch_index, batch in enumerate(plan.batches):
        counts[plan.select_cells(batch_index)] += len(batch)
    return counts.tolist()


@pytest.mark.parametrize(
    ("image_count", "severities", "expected"),
    [(50, (), [50] * 5), (250, (), [50] * 5), (250, (2, 5), [0, 250, 0, 0, 250])],
    ids=["small set", "sampled set", "requested severities"],
)
def test_image_count_at_each_severity(image_count, severities, expected):
    plan = plan_sampling(image_count, (224, 224), get_suite("paper"), severities)
    assert count_images_per_cell(plan) == [image_count, *expected * 3]
