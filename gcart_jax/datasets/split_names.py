"""Recognizing split names, such as `val_images`, in file and directory names."""

import re

SPLIT_ALIASES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("validation", "val", "valid"), "validation"),
}


def tokenize_name(name: str) -> list[str]:
    """Split a name into lower-case words: `trainLabels_v2` gives train, labels, v and 2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]", name)]


def parse_splits(name: str) -> set[str]:
    """Return the canonical splits that `name` mentions: `valset` gives validation."""
    words = (re.sub(r"(?<=.)(set|data|images)$", "", word) for word in tokenize_name(name))
    return {SPLIT_ALIASES[word] for word in words if word in SPLIT_ALIASES}
