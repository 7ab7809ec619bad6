"""The progress callback of the evaluation loops."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], None]
"""Called with the completed and the total amount of work."""
