"""Per-class accuracy and confusion matrices, from saved predictions."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise

import numpy as np

from gcart_jax.reports import plots
from gcart_jax.reports.accuracy import ResultGroup
from gcart_jax.reports.collecting import Method
from gcart_jax.reports.document import Block, Figure, Heading, Records, Table
from gcart_jax.reports.saved_predictions import PredictionsBySeed

_MAX_CLASS_COLUMNS = 12  # With more classes, the table has a row for each class instead.
_CLEAN, _CORRUPTED = "clean", "corrupted"


def count_confusions(predictions: PredictionsBySeed, cells: slice, class_count: int) -> np.ndarray:
    """Return the (label, prediction) matrix of counts, summed over `cells` and all seeds."""
    counts = np.zeros(class_count**2, int)
    for saved in predictions.values():
        pairs = saved.labels.astype(int) * class_count + saved.outputs[cells]
        counts += np.bincount(pairs.ravel(), minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def build_class_blocks(
    group: ResultGroup, predictions: Mapping[Method, PredictionsBySeed]
) -> Iterator[Block]:
    """Yield the per-class tables, a confusion figure for each method, and their CSV records."""
    classes = group.classes
    conditions = {_CLEAN: slice(1)}
    if group.first_result["corruptions"]:
        conditions[_CORRUPTED] = slice(1, None)
    yield Heading("Accuracy by class", 4)
    yield "In percent, over all seeds. Corrupted images are over all corruptions and severities."
    accuracies: dict[str, dict[str, list[str]]] = {condition: {} for condition in conditions}
    figures = []
    for number, (method, by_seed) in enumerate(predictions.items(), start=1):
        matrices = {
            condition: count_confusions(by_seed, cells, len(classes))
            for condition, cells in conditions.items()
        }
        for condition, matrix in matrices.items():
            accuracies[condition][method.label] = [
                f"{100 * correct / count:.1f}" if count else "n/a"
                for correct, count in zip(matrix.diagonal(), matrix.sum(1), strict=True)
            ]
        name = f"{group.file_prefix}-confusion{number}-{method.config.name}"
        plot = plots.draw_confusion_matrices(method.label, matrices, classes)
        figures.append(Figure(name, f"Confusion matrices of {method.label}", plot))
        yield from _build_records(group, method, by_seed, matrices)
    for condition, by_method in accuracies.items():
        cells = [[f"{condition.capitalize()} images", *classes]]
        cells += [[label, *row] for label, row in by_method.items()]
        if len(classes) > _MAX_CLASS_COLUMNS:
            cells = [list(column) for column in zip(*cells, strict=True)]
        yield Table(cells[0], cells[1:], f"{group.file_prefix}-classes-{condition}")
    yield Heading("Confusion matrices", 4)
    yield "Each row is a true class, in percent of its images, over all seeds."
    yield from figures


def _build_records(
    group: ResultGroup,
    method: Method,
    predictions: PredictionsBySeed,
    matrices: Mapping[str, np.ndarray],
) -> Iterator[Records]:
    classes = group.classes
    keys = group.key_columns | {"method": method.label}
    corruptions = group.first_result["corruptions"]
    boundaries = accumulate([0, 1, *map(len, corruptions.values())])
    class_rows = []
    for name, (start, stop) in zip([_CLEAN, *corruptions], pairwise(boundaries), strict=True):
        matrix = count_confusions(predictions, slice(start, stop), len(classes))
        class_rows += [
            keys | {"corruption": name, "class": class_name, "accuracy": 100 * correct / count}
            for class_name, correct, count in zip(
                classes, matrix.diagonal().tolist(), matrix.sum(1).tolist(), strict=True
            )
            if count
        ]
    yield Records("classes", class_rows)
    confusion_rows = [
        keys
        | {"images": condition, "label": classes[label], "prediction": classes[output]}
        | {"count": int(matrix[label, output])}
        for condition, matrix in matrices.items()
        for label, output in np.argwhere(matrix).tolist()
    ]
    yield Records("confusion", confusion_rows)
