"""Help texts that several subcommands share."""

import json

from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.methods import list_built_in_weights

_RUN_NAMES = ", ".join(list_built_in_runs())
_WEIGHTS_NAMES = ", ".join(list_built_in_weights())
METHOD_HELP = (
    f"A run directory, a weights file, one of {_WEIGHTS_NAMES}, {_RUN_NAMES}, or a method without "
    "weights, such as he, clahe or gamma_2.2."
)
RUN_HELP = f"A run directory, one of its checkpoint directories, or one of {_RUN_NAMES}."


def describe_config_keys() -> dict[str, str]:
    """Return the help text of every config key, including plug-ins', escaped for argparse."""
    from gcart_jax.config.reference import list_settings

    settings = list_settings(include_plugins=True)
    keys = [setting.key for setting in settings]
    sentences: dict[str, list[str]] = {key: [] for key in keys}
    for setting in settings:
        scope = setting.kinds or (setting.tasks if keys.count(setting.key) > 1 else ())
        prefix = f"For {', '.join(scope)}: " if scope else ""
        choices = f" One of {', '.join(setting.choices)}." if setting.key.endswith(".kind") else ""
        default = json.dumps(setting.default, default=str)
        sentences[setting.key].append(f"{prefix}{setting.help}{choices} Default: {default}.")
    return {key: " ".join(texts).replace("%", "%%") for key, texts in sentences.items()}
