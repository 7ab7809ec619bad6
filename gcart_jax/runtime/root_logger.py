"""Protection of the caller's logging configuration from the libraries that use absl."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def preserve_root_logger() -> Iterator[None]:
    """Add a temporary root handler, so that absl does not configure the root logger.

    Orbax, Grain and TFDS log through absl, which would make `logging.basicConfig` a no-op.
    """
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda record: record.name != "absl" and logging.root.handlers[0] is handler)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
