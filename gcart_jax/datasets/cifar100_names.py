"""The correction of a class name that the Hugging Face hub's CIFAR-100 misspells."""

from collections.abc import Sequence


def correct_class_names(classes: Sequence[str]) -> tuple[str, ...]:
    """Rename CIFAR-100's class 26 from `cra`, as the hub misspells it, to the archive's `crab`."""
    if tuple(classes[25:28]) == ("couch", "cra", "crocodile"):
        return (*classes[:26], "crab", *classes[27:])
    return tuple(classes)
