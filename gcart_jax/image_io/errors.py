"""Translation of the codec libraries' exceptions into `MediaError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from gcart_jax.errors import GcartError, MediaError, wrap_errors


@contextmanager
def wrap_media_errors(context: str, *error_types: type[Exception]) -> Iterator[None]:
    """Re-raise `error_types` as a `MediaError` whose message starts with `context`."""
    try:
        with wrap_errors(context, *error_types):
            yield
    except GcartError as error:
        if type(error) is not GcartError:  # It already has a specific class.
            raise
        raise MediaError(str(error)) from error
