"""The one quality scale of the lossy photo and video encoders."""

from numbers import Integral

from gcart_jax.errors import ConfigError

MIN_QUALITY = 1
MAX_QUALITY = 100
_DEFAULT_VIDEO_QUALITY = 90


def check_quality(quality: object) -> None:
    """Raise `ConfigError` unless `quality` is None or an integer from 1 to 100."""
    if quality is None:
        return
    is_integer = isinstance(quality, Integral) and not isinstance(quality, bool)
    if not is_integer or quality not in range(MIN_QUALITY, MAX_QUALITY + 1):
        raise ConfigError(
            f"quality must be an integer from {MIN_QUALITY} to {MAX_QUALITY}, got {quality!r}."
        )


def convert_to_crf(quality: int, default_crf: int, max_crf: int) -> int:
    """Map `quality` linearly to a constant rate factor: 90 to `default_crf`, and 1 to `max_crf`."""
    slope = (max_crf - default_crf) / (_DEFAULT_VIDEO_QUALITY - MIN_QUALITY)
    return round(default_crf + slope * (_DEFAULT_VIDEO_QUALITY - quality))
