"""The exceptions for user errors, and helpers that format their messages."""

import difflib
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

_MAX_LISTED_NAMES = 50


class GcartError(ValueError):
    """Bad input or a failed run. Commands print the message as one line and exit non-zero."""


class ConfigError(GcartError):
    """An invalid config file, config key, flag or function argument."""


class DatasetError(GcartError):
    """A dataset whose layout, labels or contents are invalid or ambiguous."""


class OverlapError(DatasetError):
    """Too many of the evaluation images are also training images."""


class MediaError(GcartError):
    """An image or a video that cannot be decoded or encoded."""


class ModelError(GcartError):
    """A run, checkpoint, weights file or third-party model that cannot be used."""


class OutputConflictError(GcartError):
    """An output path with content that the command may not overwrite or resume."""


@contextmanager
def wrap_errors(context: str, *error_types: type[Exception], hint: str = "") -> Iterator[None]:
    """Re-raise `error_types` as a `GcartError` with the message `context: cause. hint`.

    A subclass of `GcartError` keeps its type. Any other exception's message is truncated.
    """
    try:
        yield
    except error_types as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        if isinstance(error, GcartError):
            raise type(error)(f"{context}: {cause}. {hint}".strip()) from error
        raise GcartError(f"{context}: {cause[:300]}. {hint}".strip()) from error


def require_extra(purpose: str, extra: str) -> AbstractContextManager[None]:
    """Re-raise an `ImportError` as a `GcartError` that names the `extra` to install."""
    from gcart_jax.runtime.install_hints import format_install_hint

    hint = format_install_hint(extra)
    return wrap_errors(f"{purpose} needs the {extra} extra", ImportError, hint=hint)


def format_list(names: Sequence[str], separator: str = ", ") -> str:
    """Join the first 50 `names` with `separator`, and append the number of omitted names."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return separator.join(names[:_MAX_LISTED_NAMES]) + suffix


def combine_failures(failures: Sequence[str]) -> GcartError:
    """Return one error that lists `failures`, so that the user can fix them all at once."""
    return GcartError(format_list(failures, " "))


def describe_failure(error: BaseException) -> str | None:
    """Return a one-line message for a user or device error, or None if `error` is a bug."""
    text = " ".join(str(error).splitlines())
    if isinstance(error, GcartError | OSError):
        return text
    jax = sys.modules.get("jax")
    is_from_xla = jax is not None and isinstance(error, jax.errors.JaxRuntimeError)
    if isinstance(error, MemoryError) or (is_from_xla and text.startswith("RESOURCE_EXHAUSTED")):
        return (
            "Out of memory. To train, lower data.memory_gib, or train.batch_size with a new --out. "
            "To evaluate, lower --batch_size."
        )
    return f"The device failed: {text:.300}" if is_from_xla else None


def format_suggestion(unknown: str, known: Sequence[str]) -> str:
    """Return a sentence that names the closest of the `known` keys or flags, if any is close."""
    matches = [name for name in known if name.endswith(f".{unknown.lstrip('-')}")]
    matches += difflib.get_close_matches(unknown, known, n=1, cutoff=0.75)
    return f"Did you mean {matches[0]}?" if matches else "--help lists the choices."
