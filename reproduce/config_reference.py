"""The docs' reference of config keys, generated from their declarations."""

import json

from gcart_jax.config.keys import TASKS
from gcart_jax.config.reference import SettingInfo, list_settings

_HEADER = "| Key | Default | Meaning | Requires |\n| --- | --- | --- | --- |"


def render_config_reference() -> str:
    """Render one Markdown table for each config section, and for each front-end and backbone."""
    rows_by_title: dict[str, list[str]] = {}
    for setting in list_settings():
        for title in _list_titles(setting):
            rows_by_title.setdefault(title, []).append(_render_row(setting))
    return "\n\n".join(
        "\n".join([f"### {title}\n", _HEADER, *rows]) for title, rows in rows_by_title.items()
    )


def _list_titles(setting: SettingInfo) -> list[str]:
    section = setting.key.rpartition(".")[0]
    if setting.kinds:
        return [f"`{section}.kind: {kind}`" for kind in setting.kinds]
    return [f"`{section}`" if section else "Top level"]


def _render_row(setting: SettingInfo) -> str:
    meaning = setting.help
    if not all(choice in meaning for choice in setting.choices):
        meaning += f" One of {', '.join(setting.choices)}."
    bounds = [f"{name.replace('_', ' ')} {bound:,}" for name, bound in setting.bounds.items()]
    if bounds:
        meaning += f" {' and '.join(bounds).capitalize()}."
    is_task_specific = len(setting.tasks) < len(TASKS)
    requirements = [f"task is {' or '.join(setting.tasks)}"] if is_task_specific else []
    # A condition with several clauses is left to the error message.
    requirements += [condition for condition in setting.conditions if ", or " not in condition]
    texts = [meaning, ", and ".join(requirements)]
    escaped = [text.replace("*", r"\*").replace("|", r"\|").replace("<", r"\<") for text in texts]
    return f"| `{setting.key}` | `{json.dumps(setting.default)}` | {' | '.join(escaped)} |"
